"""Imports PyTorch, waits for a line of input, and then runs a script.

Many runs can thus share the slow start, and still have the GPU to themselves.
"""

import os
import runpy
import sys

import torch._dynamo  # noqa: F401  (optimizers import it)

print("ready", flush=True)
sys.stdin.readline()
del sys.argv[0]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    print("done", flush=True)
