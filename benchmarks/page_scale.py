"""Measures the page of `report --html` for very many kernels: its size, and how soon it opens.

It needs Chromium, and a build with -DGPUTRACE_TESTS=ON. It exits with 1 if a target is missed.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from report_scale import record

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))
from browser import Browser

TARGET_MEGABYTES = 10
TARGET_SECONDS = 2


def opening(browser: Browser, page: Path, view: str, runs: int) -> tuple[float, float]:
    """Median seconds from asking for the file until the view is drawn: wall, and the tab's CPU."""
    wall, cpu = [], []
    for _ in range(runs):
        start = time.perf_counter()
        browser.open(page, view)
        wall.append(time.perf_counter() - start)
        metrics = browser.send("Performance.getMetrics")["metrics"]
        cpu += [metric["value"] for metric in metrics if metric["name"] == "ThreadTime"]
    return statistics.median(wall), statistics.median(cpu)


def measure(build: Path, scratch: Path, kernels: int, runs: int) -> bool:
    trace, page = scratch / "trace", scratch / "page.html"
    record(build, trace, kernels)
    start = time.perf_counter()
    command = [build / "gputrace", "report", "--html", page, trace]
    subprocess.run([str(word) for word in command], check=True, capture_output=True)
    writing = time.perf_counter() - start
    megabytes = page.stat().st_size / 1e6
    browser = Browser(scratch / "profile")
    browser.send("Performance.enable", timeDomain="threadTicks")
    views = [opening(browser, page, view, runs) for view in ("summary", "timeline")]
    browser.close()
    times = " | ".join(f"{wall:.2f} s ({cpu:.2f} s)" for wall, cpu in views)
    print(f"| {kernels:,} | {writing:.1f} s | {megabytes:.1f} MB | {times} |", flush=True)
    is_quick = all(wall <= TARGET_SECONDS for wall, _ in views)
    return megabytes <= TARGET_MEGABYTES and is_quick and not browser.problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    # The smaller is about the most for which the timeline keeps every kernel.
    parser.add_argument("--kernels", type=int, nargs="+", default=[99_000, 10_000_000])
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    if not shutil.which("chromium"):
        parser.error("chromium is not installed")
    print("| Kernels | Writing | Size | Summary opens | Timeline opens |\n|---|---|---|---|---|")
    met = True
    for kernels in arguments.kernels:
        with tempfile.TemporaryDirectory() as scratch:
            met &= measure(arguments.build.resolve(), Path(scratch), kernels, arguments.runs)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
