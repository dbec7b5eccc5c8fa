"""Three profiles of 200 kernels each, with 100 more before each and after the last."""

import torch
from section import profiled, section, tell


def launch(count):
    for _ in range(count):
        values.add_(1)
    torch.cuda.synchronize()


values = torch.zeros(32, device="cuda")
profiles = []
with section(torch.cuda.synchronize):
    for _ in range(3):
        launch(100)
        with profiled(torch.profiler.ProfilerActivity.CPU) as counts:
            launch(200)
        profiles.append(counts)
    launch(100)
tell(profiles=profiles)
