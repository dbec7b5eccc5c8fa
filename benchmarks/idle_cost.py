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


def seconds(command: list[str], env: dict[str, str]) -> float:
    start = time.perf_counter()
    os.waitpid(os.posix_spawn(command[0], command, env), 0)
    return time.perf_counter() - start


def start_up(command: list[str], tracing: dict[str, str], pairs: int) -> str:
    plain, added = [], []
    for _ in range(pairs):
        times = {bool(env): seconds(command, env) for env in random.sample([{}, tracing], 2)}
        plain.append(times[False])
        added.append(times[True] - times[False])
    size = max(file.stat().st_size for file in Path(tracing["GPUTRACE_DIR"]).iterdir())
    return (
        f"| `{' '.join(command)}` | {statistics.median(plain) * 1e3:.2f} ms "
        f"| {statistics.median(added) * 1e3:.2f} ms | {size:,} |"
    )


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

        print("| Command | Untraced | Added (paired median) | Bytes of trace |\n|---|---|---|---|")
        print(start_up(["/bin/true"], tracing("true"), arguments.pairs))
        print(start_up([sys.executable, "-c", "pass"], tracing("python"), arguments.pairs))
        print(f"\n{large_build(build / 'gputrace', tracing('build'))}")


if __name__ == "__main__":
    main()
