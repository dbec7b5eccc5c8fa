"""Keeps a copy of every batch on the GPU."""

import torch
from workload import STEPS, Training, wants_fix

fixed = wants_fix()
training = Training()
history = []
for _ in range(STEPS):
    training.step(training.batch)
    sample = training.batch[:1] if fixed else training.batch
    history.append(sample.float())  # the problem
torch.cuda.synchronize()
