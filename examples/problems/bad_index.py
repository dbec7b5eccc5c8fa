"""Looks up a row that does not exist. The error surfaces later, at another line."""

import torch
from workload import wants_fix

table = torch.randn(100, 64, device="cuda")
rows = torch.tensor([3, 99 if wants_fix() else 100], device="cuda")
print(table.sum().item())
found = table[rows]  # the problem
print(found.cpu())
