#!/usr/bin/env python3
"""How long reports take on a job of many ranks, and on the end of a long one.

Both jobs run on the fake driver, so the build needs -DGPUTRACE_TESTS=ON.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

CORES = 2
RANKS_PER_HOST = 8
STEP_KERNELS = 100
STEP = "; ".join(
    [
        *(f"launch kernel{i % 33} {200 + i}" for i in range(STEP_KERNELS - 1)),
        "launch ncclDevKernel_AllReduce_Sum_bf16_RING_LL 900",
        "wait",
    ]
)


def record(build: Path, trace: Path, script: str, **variables: str) -> None:
    fakes = build / "tests" / "cuda"
    env = {
        "LD_PRELOAD": str(build / "libgputrace.so"),
        "LD_LIBRARY_PATH": str(fakes / "driver"),
        "GPUTRACE_CUPTI": str(fakes / "cupti" / "libcupti.so.13"),
        "GPUTRACE_DIR": str(trace),
        "GPUTRACE_QUIET": "1",
        **variables,
    }
    subprocess.run([fakes / "client", script], env=env, check=True)


def measure(build: Path, trace: Path, *options: str) -> None:
    start = time.monotonic()
    with subprocess.Popen(
        [build / "gputrace", "report", "--json", *options, trace],
        stdout=subprocess.PIPE,
    ) as report:
        assert report.stdout
        gpu = json.load(report.stdout)["gpu"]
        _, _, usage = os.wait4(report.pid, 0)
    size = sum(file.stat().st_size for file in trace.iterdir())
    print(
        f"report {' '.join(options)}: {gpu['kernel_count']:,} kernels in "
        f"{len(gpu['processes']):,} processes, of a trace of {size / 1e6:,.0f} MB: "
        f"{time.monotonic() - start:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s of CPU, "
        f"{usage.ru_maxrss / 1024:,.0f} MiB"
    )


def wide(build: Path, trace: Path, ranks: int, kernels: int) -> None:
    """Each rank has its own journal, but they take turns with the events of a few."""
    steps = f"repeat {kernels // STEP_KERNELS} {{ {STEP} }}"
    recorded: list[Path] = []
    for rank in range(ranks):
        is_recorded = rank < RANKS_PER_HOST
        own = trace / "rank"
        record(build, own, steps if is_recorded else f"repeat 2 {{ {STEP} }}", RANK=str(rank))
        [journal] = own.glob("*.journal")
        if is_recorded:
            recorded.append(trace / journal.stem)
        for file in own.iterdir():
            if is_recorded or file == journal:
                file.rename(trace / file.name)
            else:
                file.unlink()
        if not is_recorded:
            source = recorded[rank % RANKS_PER_HOST].name
            for segment in trace.glob(f"{source}.*.events"):
                os.link(segment, trace / segment.name.replace(source, journal.stem))
    (trace / "rank").rmdir()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--kernels", type=int, default=100_000, help="of each rank")
    parser.add_argument("--before", type=int, default=20_000_000, help="kernels before the window")
    parser.add_argument("--keep", type=Path, help="keep the traces here, or use those kept")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        directory = (arguments.keep or Path(scratch)).resolve()
        if not (directory / "wide").exists():
            wide(build, directory / "wide", arguments.ranks, arguments.kernels)
        measure(build, directory / "wide")
        if not (directory / "long").exists():
            # The past goes by as fast as it can, and the window at up to 50,000 kernels a second.
            past = f"repeat {arguments.before // STEP_KERNELS} {{ {STEP} }}"
            window = f"repeat 1750 {{ repeat 10 {{ {STEP} }}; sleep 19 }}"
            record(build, directory / "long", f"{past}; {window}")
        measure(build, directory / "long", "--last=30s")


if __name__ == "__main__":
    main()
