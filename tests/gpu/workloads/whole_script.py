"""Runs a script, start-up and all, under torch.profiler."""

import runpy
import sys

from section import profiled, tell

del sys.argv[0]
with profiled() as counts:
    runpy.run_path(sys.argv[0], run_name="__main__")
tell(kernels=counts)
