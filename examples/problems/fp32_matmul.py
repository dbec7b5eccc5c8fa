"""Multiplies matrices in full FP32, which tensor cores cannot do."""

import torch
from workload import STEPS, WIDTH, wants_fix

torch.set_float32_matmul_precision("high" if wants_fix() else "highest")
weights = torch.randn(WIDTH, WIDTH, device="cuda")
state = torch.randn(WIDTH, WIDTH, device="cuda")
for _ in range(STEPS):
    state = state @ weights  # the problem
    state = state.tanh()
torch.cuda.synchronize()
