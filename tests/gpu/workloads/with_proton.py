"""100 kernels under Proton, Triton's profiler, and 100 after it."""

import json
from pathlib import Path

import torch
from section import tell
from triton import profiler as proton


def launch():
    for _ in range(100):
        values.add_(1)
    torch.cuda.synchronize()


def kernels_in(node):
    return node["metrics"].get("count", 0) + sum(map(kernels_in, node["children"]))


values = torch.zeros(32, device="cuda")
proton.start("profile")
launch()
proton.finalize()
launch()
tell(profiled=kernels_in(json.loads(Path("profile.hatchet").read_text())[0]))
