"""Measures what gputrace and its peers cost a program, and prints Markdown tables. Needs a GPU."""

import argparse
import itertools
import os
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers import (
    HERE,
    TOOLS,
    TORCH_PROFILERS,
    Bench,
    Worker,
    WorkerError,
    compiled,
    finish,
    progress,
)

MIB = 1 << 20
NATIVE_STEP_KERNELS = 50_000  # as in launches.cu
WARM_UP_STEPS = 3
FEWEST_ROUNDS = 4
PINNED_CPUS = 4
ALL_CPUS = sorted(os.sched_getaffinity(0))
TIMING_HEADING = [
    "Workload",
    "Tool",
    "Median",
    "÷ untraced",
    "Quartiles",
    "Means",
    "Added ÷ nsys's",
    "Rounds",
]
GROWTH_STEPS = 300
PROFILED_STEPS = 50
MEMORY_KERNELS = 40_000_000
MEMORY_READINGS = 10


@dataclass(frozen=True)
class Workload:
    tools: list[str]
    turn_steps: int
    seconds: float  # for all its rounds
    # Two processes of one program can differ by a few percent for as long as they live.
    copies: int
    native: bool = False
    pinned: bool = True


PEERS = ["untraced", "gputrace", "nsys"]
WORKLOADS = {
    "launch-bound": Workload(
        [*PEERS, "cupti", "sampled", "off", "torch.profiler"], turn_steps=2, seconds=60, copies=4
    ),
    "decoding": Workload([*PEERS, "cupti", "torch.profiler"], turn_steps=1, seconds=45, copies=3),
    "gpu-bound": Workload([*PEERS, "torch.profiler"], turn_steps=2, seconds=6, copies=1),
    "storm": Workload(PEERS, turn_steps=1, seconds=18, copies=3, native=True),
    "threads": Workload(PEERS, turn_steps=1, seconds=5, copies=1, native=True, pinned=False),
    "graph": Workload(PEERS, turn_steps=1, seconds=15, copies=3, native=True),
}

# Nanoseconds of each step, by tool and then by round.
Timings = dict[str, dict[int, list[int]]]


def command_of(bench: Bench, name: str) -> list[str]:
    if WORKLOADS[name].native:
        return [compiled(bench, "launches"), name]
    return [sys.executable, str(HERE / "torch_worker.py"), name]


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Each row is printed as soon as it is known."""
    for row in itertools.chain([heading, ["---"] * len(heading)], rows):
        print("|", " | ".join(row), "|", flush=True)
    print(flush=True)


def paired_ratios(timings: Timings, tool: str) -> list[float]:
    return [
        statistics.median(turn) / statistics.median(timings["untraced"][number])
        for number, turn in timings[tool].items()
    ]


def timing_rows(name: str, timings: Timings) -> Iterable[list[str]]:
    steps = {
        tool: [step for turn in rounds.values() for step in turn]
        for tool, rounds in timings.items()
    }
    ratios = {tool: statistics.median(paired_ratios(timings, tool)) for tool in timings}
    added_by_nsys = ratios.get("nsys", 1) - 1
    unit, scale = ("µs", NATIVE_STEP_KERNELS * 1e3) if WORKLOADS[name].native else ("ms", 1e6)
    for tool in sorted(timings, key=TOOLS.index):
        by_round = sorted(paired_ratios(timings, tool))
        quarter = len(by_round) // 4
        yield [
            name,
            tool,
            f"{statistics.median(steps[tool]) / scale:.2f} {unit}",
            f"{ratios[tool]:.3f}",
            f"{by_round[quarter]:.3f} to {by_round[-1 - quarter]:.3f}",
            f"{statistics.mean(steps[tool]) / statistics.mean(steps['untraced']):.3f}",
            f"{(ratios[tool] - 1) / added_by_nsys:.2f}" if added_by_nsys > 0 else "",
            str(len(by_round)),
        ]


class Run:
    """One run of the benchmark. A worker that fails is reported, and the rest go on."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.workers: list[Worker] = []
        self.failed = False

    def attempt(self, action: Callable[..., object], *arguments: object) -> bool:
        try:
            action(*arguments)
        except WorkerError as error:
            progress(f"failed: {error}")
            self.failed = True
            return False
        return True

    def start(self, name: str, tool: str, steps: int = WARM_UP_STEPS, **variables: str) -> Worker:
        worker = Worker(self.bench, command_of(self.bench, name), tool, **variables)
        self.workers.append(worker)
        worker.ask(steps)
        return worker

    def start_team(self, name: str, tools: list[str] | None, copies: int | None) -> list[Worker]:
        workload = WORKLOADS[name]
        first = len(self.workers)
        for tool in dict.fromkeys(["untraced", *(tools or workload.tools)]):
            if tool not in TORCH_PROFILERS:
                for _ in range(copies or workload.copies):
                    self.attempt(self.start, name, tool)
            elif not workload.native:  # its turns are slow to begin and end, so it gets one copy
                self.attempt(self.start, name, tool)
        return self.workers[first:]

    def take_turns(self, name: str, team: list[Worker], rounds: int | None) -> Timings:
        timings: Timings = defaultdict(lambda: defaultdict(list))

        def take_turn(worker: Worker, number: int) -> None:
            # The first step after a sleep finds the caches and the GPU's clocks cold.
            steps = worker.run(1 + WORKLOADS[name].turn_steps)[1:]
            timings[worker.tool][number] += steps

        deadline = time.monotonic() + (0 if rounds else WORKLOADS[name].seconds)
        number = 0
        while team and (number < (rounds or FEWEST_ROUNDS) or time.monotonic() < deadline):
            order = random.sample(team, len(team))
            team = [worker for worker in order if self.attempt(take_turn, worker, number)]
            number += 1
        return timings if len(timings.get("untraced", {})) == number else {}

    def compare(self, options: argparse.Namespace) -> Iterable[list[str]]:
        """One workload at a time, so that its workers fit in the GPU's memory."""
        for name in filter(options.workloads.__contains__, WORKLOADS):
            progress(f"starting {name}")
            started = self.start_team(name, options.tools, options.copies)
            team = [worker for worker in started if self.attempt(worker.wait_until_warm)]
            progress(f"timing {name}")
            # Cores differ, and a process that wanders among them varies by tens of percent.
            for worker in team:
                worker.pin(options.cpus if WORKLOADS[name].pinned else ALL_CPUS)
            if timings := self.take_turns(name, team, options.rounds):
                yield from timing_rows(name, timings)
            finish(started)

    def accuracy(self) -> None:
        """Start-up is taken out, as the difference between a long trace and a short one."""
        progress("measuring growth and accuracy")
        # No step yet: while other processes start on the GPU, kernels seem longer than they are.
        short, long, sampled = (
            self.start("launch-bound", tool, 0) for tool in ["gputrace", "gputrace", "sampled"]
        )
        profiled = self.start("launch-bound", "untraced", 0, WORKER_PROFILER="kernels")
        team = [short, long, sampled, profiled]
        for worker in team:
            worker.wait_until_warm()
        for worker in team:
            worker.ask(WARM_UP_STEPS)
        for worker in team:
            worker.answer()
        long.run(GROWTH_STEPS)
        sampled.run(GROWTH_STEPS)
        reference = profiled.run(PROFILED_STEPS)
        finish(team)

        def further(key: str) -> float:
            first, last = (
                sum(kernel[key] for kernel in worker.analysis("kernels")["kernels"])
                for worker in [short, long]
            )
            return float(last - first) / GROWTH_STEPS

        count, total_ns = further("count"), further("total_ns")
        growth = (long.trace_bytes() - short.trace_bytes()) / GROWTH_STEPS / count
        reference_ns = sum(reference) / PROFILED_STEPS
        full, estimated = kernel_shares(long), kernel_shares(sampled)
        top_ten = sorted(full, key=full.__getitem__)[-10:]
        error = max(abs(full[name] - estimated.get(name, 0)) for name in top_ten)
        print_table(
            ["launch-bound", "gputrace", "torch.profiler"],
            [
                ["Kernels in a step", f"{count:g}", f"{len(reference) / PROFILED_STEPS:g}"],
                ["Their time", f"{total_ns / 1e3:.1f} µs", f"{reference_ns / 1e3:.1f} µs"],
                ["Difference", f"{total_ns / reference_ns - 1:+.1%}", ""],
                ["Bytes for each further kernel", f"{growth:.1f}", ""],
                ["Sampled: worst error in a top-ten share", f"{100 * error:.2f} points", ""],
            ],
        )

    def memory(self) -> None:
        progress(f"measuring memory over {MEMORY_KERNELS:,} graph kernels")
        untraced, bare, traced = (
            self.start("graph", tool) for tool in ["untraced", "cupti", "gputrace"]
        )
        for worker in [untraced, bare, traced]:
            worker.wait_until_warm()
        steps = MEMORY_KERNELS // NATIVE_STEP_KERNELS // MEMORY_READINGS
        bare.run(steps)
        readings = []
        for _ in range(MEMORY_READINGS):
            traced.run(steps)
            readings.append(traced.resident_bytes())
        base, cupti, peak = (worker.resident_bytes("VmHWM") for worker in [untraced, bare, traced])
        finish([untraced, bare, traced])
        dropped = traced.analysis("report")["health"]["dropped_events"]
        print_table(
            [f"{MEMORY_KERNELS:,} graph kernels", "Resident memory"],
            [
                ["Untraced", f"{base / MIB:.0f} MiB"],
                ["Added by CUPTI alone, at its peak", f"{(cupti - base) / MIB:.0f} MiB"],
                ["Added by gputrace beyond that, at its peak", f"{(peak - cupti) / MIB:.0f} MiB"],
                ["Change after the first tenth", f"{(readings[-1] - readings[0]) / MIB:+.1f} MiB"],
                ["Events dropped", str(dropped)],
            ],
        )


def kernel_shares(worker: Worker) -> dict[str, float]:
    times: dict[str, int] = defaultdict(int)
    for kernel in worker.analysis("kernels")["kernels"]:
        times[kernel["name"]] += kernel["total_ns"] or 0
    return {name: ns / (sum(times.values()) or 1) for name, ns in times.items()}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parts = [*WORKLOADS, "accuracy", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    build = os.environ.get("GPUTRACE_BUILD") or HERE.parent / "build"
    parser.add_argument("--build", type=Path, default=build, help="default: %(default)s")
    parser.add_argument("--workloads", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, help="untraced always runs")
    parser.add_argument("--rounds", type=positive, help="default: as many as fit a set time")
    parser.add_argument(
        "--cpus",
        nargs="+",
        type=int,
        choices=ALL_CPUS,
        default=ALL_CPUS[-PINNED_CPUS:],
        metavar="CPU",
        help="pin the timed workers to these; default: %(default)s",
    )
    parser.add_argument("--copies", type=positive, help="processes for each workload and tool")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave logs and traces there")
    options = parser.parse_args()
    if not (options.build / "libgputrace.so").exists():
        parser.error(f"{options.build} holds no libgputrace.so: give the build with --build")
    return options


def measure(run: Run, options: argparse.Namespace) -> None:
    if WORKLOADS.keys() & options.workloads:
        print_table(TIMING_HEADING, run.compare(options))
    if "accuracy" in options.workloads:
        run.attempt(run.accuracy)
    if "memory" in options.workloads:
        run.attempt(run.memory)


def main() -> int:
    options = parse_options()
    with tempfile.TemporaryDirectory() as temporary:
        directory = (options.keep or Path(temporary)).resolve()
        directory.mkdir(parents=True, exist_ok=True)
        run = Run(Bench(options.build.resolve(), directory))
        try:
            measure(run, options)
        finally:
            finish(run.workers)
    return int(run.failed)


if __name__ == "__main__":
    sys.exit(main())
