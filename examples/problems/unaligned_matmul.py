"""Projects onto a vocabulary of an odd size, which the fast kernels cannot take."""

import torch
from workload import STEPS, WIDTH, wants_fix

words = 50304 if wants_fix() else 50257
weights = torch.randn(1024, words, device="cuda", dtype=torch.bfloat16)
hidden = torch.randn(WIDTH, 1024, device="cuda", dtype=torch.bfloat16)
for _ in range(STEPS):
    scores = hidden @ weights  # the problem
    best = scores.amax(-1)
torch.cuda.synchronize()
