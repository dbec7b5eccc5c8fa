"""Empties the allocator's cache after every step, so the next one must allocate again."""

import torch
from workload import STEPS, Training, wants_fix

fixed = wants_fix()
training = Training()
for _ in range(STEPS):
    training.step(training.batch)
    if not fixed:
        torch.cuda.empty_cache()  # the problem
torch.cuda.synchronize()
