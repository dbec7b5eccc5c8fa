"""Launches hundreds of tiny kernels from Python, each shorter than its launch."""

import torch
from workload import STEPS, wants_fix

state = torch.randn(256, 256, device="cuda")


def relax() -> None:
    for _ in range(100):
        state.mul_(0.9).add_(0.1).tanh_()  # the problem


step = relax
if wants_fix():
    relax()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        relax()
    step = graph.replay
for _ in range(STEPS):
    step()
    done = state.sum().item()
