"""On PYTHONPATH, this makes a script start PyTorch and CUDA, and then wait for its turn.

Many runs can thus share the slow start, and still have the GPU to themselves. The signals are files
whose names begin with $TURN.
"""

import atexit
import os
import sys
import time
from pathlib import Path

if sys.argv[0].endswith(".py"):
    parent = os.getppid()
    import torch._dynamo  # optimizers import it

    turn = os.environ["TURN"]
    atexit.register(Path(f"{turn}.done").touch)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
        torch.cuda.current_blas_handle()
    Path(f"{turn}.ready").touch()
    while not os.path.exists(f"{turn}.go"):
        if os.getppid() != parent:
            os._exit(1)
        time.sleep(0.02)
