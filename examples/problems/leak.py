"""Keeps a tensor from every step on the GPU."""

import torch
from workload import STEPS, Training, wants_fix

fixed = wants_fix()
training = Training()
history = []
for _ in range(STEPS):
    training.step(training.batch)
    weights = training.model[0].weight.detach()
    history.append(weights.norm() if fixed else weights.clone())  # the problem
torch.cuda.synchronize()
