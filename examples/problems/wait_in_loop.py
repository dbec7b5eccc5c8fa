"""Reads the loss after every step, so the GPU stands still while the host does its chores."""

import time

import torch
from workload import STEPS, Training, wants_fix

fixed = wants_fix()
training = Training()
total = torch.zeros((), device="cuda") if fixed else 0.0
for _ in range(STEPS):
    loss = training.step(training.batch)
    total += loss if fixed else loss.item()  # the problem
    time.sleep(0.0015)  # stands for logging and a scheduler
print(f"mean loss {float(total) / STEPS:.4f}")
