"""The PyTorch workloads, as a worker of overhead.py (see workers.py).

usage: torch_worker.py launch-bound|gpu-bound|decoding TURNS REPLIES
"""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))

from train import Training

DECODED_TOKENS = 8


def decoding() -> Callable[[], object]:
    """Greedy generation by a Llama with random weights."""
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        hidden_size=512, intermediate_size=1536, num_hidden_layers=12, num_attention_heads=8
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).to(torch.bfloat16).eval()
        prompt = torch.randint(3, config.vocab_size, (1, 32))
    return lambda: model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        min_new_tokens=DECODED_TOKENS,
        max_new_tokens=DECODED_TOKENS,
        do_sample=False,
        pad_token_id=0,
    )


WORKLOADS: dict[str, Callable[[], Callable[[], object]]] = {
    "launch-bound": lambda: Training().step,
    "gpu-bound": lambda: Training(width=1024, layers=12, batch=32, length=512).step,
    "decoding": decoding,
}


def timed(step: Callable[[], object]) -> int:
    start = time.perf_counter_ns()
    step()
    torch.cuda.synchronize()
    return time.perf_counter_ns() - start


def take_turn(step: Callable[[], object], steps: int, profiler: str | None) -> list[int]:
    """Each step's nanoseconds. The profiler `kernels` gives each kernel's instead."""
    if profiler == "kernels" and steps:
        with profile(activities=[ProfilerActivity.CUDA]) as recording:
            take_turn(step, steps, None)
        return [
            event.duration_ns()
            for event in recording.profiler.kineto_results.events()
            if event.device_type() == torch.autograd.DeviceType.CUDA
            and not event.name().startswith(("Memcpy", "Memset"))
        ]
    # Starting and stopping the profiler, which can take seconds, is not counted against it.
    with (
        profile(with_stack=profiler == "stacks") if profiler and steps else contextlib.nullcontext()
    ):
        return [timed(step) for _ in range(steps)]


def main() -> None:
    workload, turns_path, replies_path = sys.argv[1:]
    with open(turns_path) as turns, open(replies_path, "w") as replies:
        print(os.getpid(), file=replies, flush=True)
        step = WORKLOADS[workload]()
        for line in turns:
            numbers = take_turn(step, int(line), os.environ.get("WORKER_PROFILER"))
            print(*numbers, file=replies, flush=True)


if __name__ == "__main__":
    main()
