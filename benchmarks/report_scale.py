"""Measures the time and memory of `gputrace report` on one process with very many kernels.

The shim records the traces from the fake driver, so the build needs -DGPUTRACE_TESTS=ON.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

STEP_KERNELS = 314
KERNEL_NS = 300
CORES = 2


def record(build: Path, trace: Path, kernels: int) -> None:
    fakes = build / "tests" / "cuda"
    step = "; ".join(f"launch kernel{index} {KERNEL_NS}" for index in range(STEP_KERNELS))
    env = {
        "LD_PRELOAD": f"{build}/libgputrace.so",
        "LD_LIBRARY_PATH": f"{fakes}/driver",
        "GPUTRACE_CUPTI": f"{fakes}/cupti/libcupti.so.13",
        "GPUTRACE_DIR": str(trace),
        "GPUTRACE_QUIET": "1",
    }
    script = f"repeat {-(-kernels // STEP_KERNELS)} {{ {step}; wait }}"
    subprocess.run([fakes / "client", script], env=env, check=True)


def measure(build: Path, *arguments: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([build / "gputrace", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    cpu = usage.ru_utime + usage.ru_stime
    return time.perf_counter() - start, cpu, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--millions", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    print("| Kernels | Wall time | CPU time | Peak memory |\n|---|---|---|---|")
    for millions in arguments.millions:
        with tempfile.TemporaryDirectory() as scratch:
            record(build, Path(scratch), millions * 10**6)
            wall, cpu, megabytes = min(
                measure(build, "report", scratch) for _ in range(arguments.runs)
            )
        print(
            f"| {millions} million | {wall:.1f} s | {cpu:.1f} s | {megabytes:.0f} MB |", flush=True
        )


if __name__ == "__main__":
    main()
