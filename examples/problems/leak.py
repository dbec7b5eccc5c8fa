"""Collects predictions with their autograd graphs, which keep every activation on the GPU."""

import torch
from workload import STEPS, Training, wants_fix

torch.set_grad_enabled(not wants_fix())
training = Training()
predictions = []
for _ in range(STEPS):
    predictions.append(training.model(training.batch).mean())  # the problem
print(torch.stack(predictions).mean().item())
