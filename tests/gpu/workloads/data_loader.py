"""16 batches from forked workers and 16 from spawned ones, started after CUDA; a kernel each."""

import torch
from section import section
from torch.utils.data import DataLoader

if __name__ == "__main__":
    total = torch.zeros(4, device="cuda")
    with section(torch.cuda.synchronize):
        for method in ["fork", "spawn"]:
            options = {"num_workers": 2, "pin_memory": True, "multiprocessing_context": method}
            for batch in DataLoader([1.0] * 64, batch_size=4, **options):
                total += batch.to(torch.float32).to("cuda", non_blocking=True)
    assert total.tolist() == [32] * 4
