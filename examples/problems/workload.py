"""What the planted problems share: a training step that keeps a large GPU busy."""

import argparse

import torch

STEPS = 60
WIDTH = 4096


def wants_fix() -> bool:
    parser = argparse.ArgumentParser()
    parser.add_argument("--fixed", action="store_true", help="follow gputrace's advice")
    return bool(parser.parse_args().fixed)


class Training:
    def __init__(self, dtype: torch.dtype = torch.bfloat16) -> None:
        layers = [torch.nn.Linear(WIDTH, WIDTH, device="cuda", dtype=dtype) for _ in range(4)]
        self.model = torch.nn.Sequential(*layers)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3)
        self.batch = torch.randn(2 * WIDTH, WIDTH, device="cuda", dtype=dtype)

    def step(self, batch: torch.Tensor) -> torch.Tensor:
        self.optimizer.zero_grad()
        loss = self.model(batch).square().mean()
        loss.backward()
        self.optimizer.step()
        return loss.detach()
