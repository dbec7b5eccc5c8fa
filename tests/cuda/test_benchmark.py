"""The plumbing of benchmarks/overhead.py, with a worker that drives the fake. No time is judged."""

import importlib
import math
import random
import statistics
import sys

import pytest

from support import BUILD, ROOT
from support.fake_cuda import PYTHON_PRELUDE

WORKER = f"""
{PYTHON_PRELUDE}
import os, sys, time
if os.environ.get("WORKER_PROFILER") == "plain":
    sys.exit("this worker has no torch")

def step():
    start = time.perf_counter_ns()
    cuda(b"repeat 3 {{ launch short 1000 }}; launch long 5000; wait")
    return [time.perf_counter_ns() - start]

if os.environ.get("WORKER_PROFILER") == "kernels":
    step = lambda: [1000, 1000, 1000, 5000]
with open(sys.argv[1]) as turns, open(sys.argv[2], "w") as replies:
    print(os.getpid(), file=replies, flush=True)
    for line in turns:
        print(*(number for _ in range(int(line)) for number in step()), file=replies, flush=True)
"""


@pytest.fixture
def benchmark(fake_cuda, monkeypatch, capsys):
    """Gives the exit status, the cells of each line of output, and the messages."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    overhead = importlib.import_module("overhead")
    monkeypatch.setattr(overhead, "command_of", lambda *_: [sys.executable, "-c", WORKER])
    monkeypatch.setattr(sys.modules["workers"], "bare_cupti", lambda _: "")
    for name, value in fake_cuda.env().items():
        monkeypatch.setenv(name, str(value))

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["overhead.py", f"--build={BUILD}", *arguments.split()])
        status = overhead.main()
        out, err = capsys.readouterr()
        return status, [line[2:-2].split(" | ") for line in out.splitlines() if line], err

    monkeypatch.setattr(overhead, "SHARE_SECONDS", 0.05)
    return run


def test_a_failing_worker_does_not_stop_the_others(benchmark):
    status, rows, messages = benchmark(
        "--workloads launch-bound --tools gputrace off torch.profiler --rounds 2 --copies 1"
    )
    assert [row[1] for row in rows[2:]] == ["untraced", "gputrace", "off"]
    assert (rows[2][3], rows[2][-1]) == ("1.000", "2")
    assert status == 1
    assert "this worker has no torch" in messages


def test_a_tool_takes_variables_of_its_own(benchmark):
    failing = "off,WORKER_PROFILER=plain"
    status, rows, messages = benchmark(
        f"--workloads resnet --tools {failing} off,GPUTRACE_HOST=off off --seconds 1 --copies 2"
    )
    assert [row[1] for row in rows[2:]] == ["untraced", "off", "off,GPUTRACE_HOST=off"]
    assert (status, messages.count("failed: ")) == (1, 2)


def test_means_show_a_cost_that_few_steps_have(benchmark):
    overhead = sys.modules["overhead"]
    turns = []
    for ns in [10] * 50 + [110] + [10] * 49:
        turns += [overhead.Turn("untraced", 1, 10), overhead.Turn("sampled", 2, ns)]
    _, sampled = overhead.timing_rows("resnet", turns)
    assert sampled[3:7] == ["1.000", "", "1.100", ""]


def test_the_machines_drift_is_taken_out(benchmark):
    ratios = sys.modules["ratios"]
    generator = random.Random(1)
    turns = []
    for number in range(600):
        tool, cost = generator.choice([("untraced", 1), ("off", 1.02)])
        turns.append(ratios.Turn(tool, number % 3, cost * (2 + math.sin(number / 9))))
    ratio, error = ratios.tool_ratios(turns, statistics.median)["off"]
    assert ratio == pytest.approx(1.02, abs=0.005)
    assert error < 0.005


def test_accuracy_and_memory(benchmark):
    status, rows, messages = benchmark("--workloads accuracy memory")
    assert status == 0, messages
    assert ["Kernels in a step", "4", "4"] in rows
    assert ["Their time", "8.0 µs", "8.0 µs"] in rows
    assert ["Events dropped", "0"] in rows


def test_shares_and_the_long_job(benchmark):
    status, rows, messages = benchmark("--workloads shares long")
    assert status == 0, messages
    assert [row[0] for row in rows[2:5]] == ["launch-bound", "decoding", "resnet"]
    assert ["Exit status", "0"] in rows
