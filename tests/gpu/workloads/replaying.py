"""Replays a graph of 20 kernels, as a server's decoding loop does, until it is released."""

import time

import torch
from section import released, tell

values = torch.zeros(32, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    for _ in range(20):
        values.add_(1)
tell(ready=True)
while not released():
    graph.replay()
    torch.cuda.synchronize()
    time.sleep(0.01)
