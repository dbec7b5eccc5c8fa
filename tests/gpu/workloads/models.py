"""Training steps of the model named: resnet, compiled or compiled-graphs."""

import sys

import torch
from section import section
from torch import nn

if sys.argv[1] == "resnet":
    import torchvision

    model = torchvision.models.resnet50().cuda()
    inputs = torch.randn(8, 3, 224, 224, device="cuda")
else:
    layers = [nn.Linear(256, 512), nn.GELU(), nn.LayerNorm(512), nn.Linear(512, 256)]
    mode = "reduce-overhead" if sys.argv[1] == "compiled-graphs" else "default"
    model = torch.compile(nn.Sequential(*layers).cuda(), mode=mode)
    inputs = torch.randn(64, 256, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)


def train(steps):
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model(inputs).square().mean()
        loss.backward()
        optimizer.step()


train(4)
with section(torch.cuda.synchronize):
    train(5)
