"""Computes attention by hand, writing the whole matrix of scores to memory."""

import torch
from workload import STEPS, wants_fix


def attend(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    scores = query @ key.transpose(-2, -1) / query.shape[-1] ** 0.5
    weights = torch.nn.functional.softmax(scores, -1)  # the problem
    return weights @ value


attention = torch.nn.functional.scaled_dot_product_attention if wants_fix() else attend
state = torch.randn(8, 16, 2048, 64, device="cuda", dtype=torch.bfloat16)
for _ in range(STEPS):
    state = attention(state, state, state).tanh()
torch.cuda.synchronize()
