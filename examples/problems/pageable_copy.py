"""Copies each batch from ordinary memory, which is slow and blocks the host."""

import torch
from workload import STEPS, Training, wants_fix

fixed = wants_fix()
training = Training()
batches = [training.batch.cpu() for _ in range(3)]
if fixed:
    batches = [batch.pin_memory() for batch in batches]
for step in range(STEPS):
    batch = batches[step % len(batches)].to("cuda", non_blocking=fixed)  # the problem
    training.step(batch)
torch.cuda.synchronize()
