"""10 all-reduces, for torchrun, with every rank on the first GPU."""

import os

import torch
import torch.distributed
from section import section

# NCCL refuses two ranks on one GPU unless it believes that they are on different hosts.
os.environ.update(NCCL_HOSTID=f"rank{os.environ['RANK']}", NCCL_SOCKET_IFNAME="lo")
torch.distributed.init_process_group("nccl")
values = torch.ones(1024, device="cuda")
torch.distributed.all_reduce(values)
with section(torch.cuda.synchronize):
    for _ in range(10):
        torch.distributed.all_reduce(values)
assert values[0].item() == 2**11
torch.distributed.destroy_process_group()
