"""10 all-reduces, for torchrun, with every rank on the first GPU.

With the argument `stuck`, rank 1 then keeps rank 0 waiting in one more until it is released.
"""

import os
import sys
import time

import torch
import torch.distributed
from section import released, section, tell

# NCCL refuses two ranks on one GPU unless it believes that they are on different hosts.
os.environ.update(NCCL_HOSTID=f"rank{os.environ['RANK']}", NCCL_SOCKET_IFNAME="lo")
torch.distributed.init_process_group("nccl")
values = torch.ones(1024, device="cuda")
torch.distributed.all_reduce(values)
with section(torch.cuda.synchronize):
    for _ in range(10):
        torch.distributed.all_reduce(values)
assert values[0].item() == 2**11

if sys.argv[1:] == ["stuck"]:
    values.zero_()  # the last launch of rank 1
    while torch.distributed.get_rank() == 1 and not released():
        time.sleep(0.1)
    tell(ready=True)
    torch.distributed.all_reduce(values)
    torch.cuda.synchronize()
torch.distributed.destroy_process_group()
