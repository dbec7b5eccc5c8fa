"""Measures the size, time and memory of each export, on the trace that report_scale.py records."""

import argparse
import tempfile
from pathlib import Path

from report_scale import measure, record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--kernels", type=int, default=10**6)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    print("| Format | Bytes a kernel | CPU time | Peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        trace, output = Path(scratch, "trace"), Path(scratch, "output")
        record(build, trace, arguments.kernels)
        for form in ["perfetto", "kineto", "sqlite", "csv"]:
            _, cpu, peak = measure(build, "export", "--format", form, "-o", str(output), str(trace))
            size = output.stat().st_size / arguments.kernels
            output.unlink()
            print(f"| `{form}` | {size:.0f} | {cpu:.1f} s | {peak:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
