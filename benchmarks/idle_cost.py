"""Measures what tracing costs programs that use no GPU, and how fast a large build is reported."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD_PROCESSES = 2000
REPORT_RUNS = 5


def milliseconds(command: list[str], env: dict[str, str]) -> tuple[float, float]:
    """On the clock, and of processor time, which a busy machine distorts less."""
    start = time.perf_counter()
    _, _, usage = os.wait4(os.posix_spawn(command[0], command, env), 0)
    return (time.perf_counter() - start) * 1e3, (usage.ru_utime + usage.ru_stime) * 1e3


def start_up(command: list[str], tracing: dict[str, str], pairs: int) -> str:
    added = []
    for _ in range(pairs):
        times = {bool(env): milliseconds(command, env) for env in random.sample([{}, tracing], 2)}
        added.append(
            [traced - plain for traced, plain in zip(times[True], times[False], strict=True)]
        )
    clock, processor = map(statistics.median, zip(*added, strict=True))
    size = max(file.stat().st_size for file in Path(tracing["GPUTRACE_DIR"]).iterdir())
    return f"| `{' '.join(command)}` | {clock:.2f} ms | {processor:.2f} ms | {size:,} |"


def large_build(gputrace: Path, tracing: dict[str, str]) -> str:
    script = f"for i in $(seq {BUILD_PROCESSES}); do /bin/true; done"
    subprocess.run(["/bin/sh", "-c", script], env=tracing, check=True)
    times = []
    for _ in range(REPORT_RUNS):
        start = time.perf_counter()
        report = subprocess.check_output([str(gputrace), "report", tracing["GPUTRACE_DIR"]])
        times.append(time.perf_counter() - start)
    return (
        f"`gputrace report` on {BUILD_PROCESSES:,} processes: {statistics.median(times):.2f} s, "
        f"{len(report.splitlines())} lines"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--pairs", type=int, default=500)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory() as scratch:

        def tracing(name: str) -> dict[str, str]:
            shim, trace = f"{build}/libgputrace.so", f"{scratch}/{name}"
            return {"LD_PRELOAD": shim, "GPUTRACE_DIR": trace, "GPUTRACE_QUIET": "1"}

        print("| Command | Added time | Added CPU time | Bytes of trace |\n|---|---|---|---|")
        print(start_up(["/bin/true"], tracing("true"), arguments.pairs))
        print(start_up([sys.executable, "-c", "pass"], tracing("python"), arguments.pairs))
        print(f"\n{large_build(build / 'gputrace', tracing('build'))}")


if __name__ == "__main__":
    main()
