"""Asks for a matrix of distances that no GPU can hold."""

import torch
from workload import wants_fix

points = torch.randn(1 << 19, device="cuda")
rows = points[:1024] if wants_fix() else points
distances = rows[:, None] - points[None, :]  # the problem
print(distances.abs().max().item())
