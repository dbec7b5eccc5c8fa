"""Trains a small transformer on random data.

Its kernels are so short that the GPU spends most of each step waiting for Python to launch them.

    gputrace run -- python examples/train.py
"""

import argparse
import statistics
import time

import torch
from torch import nn


class Training:
    def __init__(self, width: int = 256, layers: int = 6, batch: int = 8, length: int = 64) -> None:
        torch.manual_seed(0)
        layer = nn.TransformerEncoderLayer(width, 8, dim_feedforward=4 * width, batch_first=True)
        self.model = nn.TransformerEncoder(layer, layers).to("cuda", torch.bfloat16)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4)
        self.inputs = torch.randn(batch, length, width, device="cuda", dtype=torch.bfloat16)
        self.targets = torch.randn_like(self.inputs)

    def step(self) -> float:
        self.optimizer.zero_grad()
        outputs = self.model(self.inputs)
        loss = nn.functional.mse_loss(outputs, self.targets)
        loss.backward()
        self.optimizer.step()
        return float(loss.item())


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small transformer on random data.")
    parser.add_argument("--steps", type=int, default=120)
    steps = parser.parse_args().steps
    if steps < 1:
        parser.error("--steps must be at least 1")

    training = Training()
    seconds = []
    for _ in range(steps):
        start = time.perf_counter()
        loss = training.step()
        seconds.append(time.perf_counter() - start)
    print(f"loss {loss:.3f} after {steps} steps of {statistics.median(seconds) * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
