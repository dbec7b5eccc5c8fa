"""Measures what gputrace and its peers cost a program, and prints Markdown tables. Needs a GPU."""

import argparse
import itertools
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ratios import Turn, tool_ratios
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
    tool_split,
)

MIB = 1 << 20
NATIVE_STEP_KERNELS = 50_000  # as in launches.cu
WARM_UP_STEPS = 3
FEWEST_ROUNDS = 4
# It takes seconds to stop.
PROFILER_ROUNDS = 3
PINNED_CPUS = 4
ALL_CPUS = sorted(os.sched_getaffinity(0))
TIMING_HEADING = [
    "Workload",
    "Tool",
    "Median",
    "÷ untraced",
    "±",
    "By means",
    "±",
    "Added ÷ nsys's",
    "Processes",
    "Rounds",
]
GROWTH_STEPS = 100
PROFILED_STEPS = 50
MEMORY_KERNELS = 40_000_000
LONG_LAUNCHES = 100_000_000
LONG_TRACE_LIMIT = "100M"
MEMORY_READINGS = 10
SHARE_WORKLOADS = ["launch-bound", "decoding", "resnet"]
SHARE_SECONDS = 10
# Their cost is small beside the differences between processes.
LIGHT_TOOLS = ["untraced", "sampled", "off"]


@dataclass(frozen=True)
class Workload:
    tools: list[str]
    turn_steps: int
    seconds: float  # for all its rounds
    # Two processes of one program can differ by a few percent for as long as they live.
    copies: int
    light_copies: int
    # Not timed, for a program's first few thousand launches cost more than the rest.
    settling_steps: int = 2
    native: bool = False
    pinned: bool = True


PEERS = ["untraced", "gputrace", "nsys"]
EVERY_MODE = [*PEERS, "sampled", "off", "torch.profiler+full"]
WORKLOADS = {
    "launch-bound": Workload(
        [*EVERY_MODE, "cupti"], 2, seconds=100, copies=5, light_copies=11, settling_steps=20
    ),
    "decoding": Workload(EVERY_MODE, 1, seconds=110, copies=4, light_copies=8),
    "resnet": Workload(EVERY_MODE, 2, seconds=70, copies=3, light_copies=6, settling_steps=10),
    "graph-decoding": Workload(EVERY_MODE, 2, seconds=8, copies=1, light_copies=3),
    "gpu-bound": Workload([*PEERS, "sampled"], 2, seconds=6, copies=1, light_copies=1),
    "storm": Workload([*PEERS, "sampled"], 1, seconds=6, copies=2, light_copies=2, native=True),
    "threads": Workload(PEERS, 1, seconds=4, copies=1, light_copies=1, native=True, pinned=False),
    "graph": Workload([*PEERS, "sampled"], 1, seconds=5, copies=2, light_copies=2, native=True),
}


def command_of(bench: Bench, name: str) -> list[str]:
    if WORKLOADS[name].native:
        return [compiled(bench, "launches"), name]
    return [sys.executable, str(HERE / "torch_worker.py"), name]


def settling_steps(name: str, tool: str) -> int:
    return 0 if tool_split(tool)[0] in TORCH_PROFILERS else WORKLOADS[name].settling_steps


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Each row is printed as soon as it is known."""
    for row in itertools.chain([heading, ["---"] * len(heading)], rows):
        print("|", " | ".join(row), "|", flush=True)
    print(flush=True)


def timing_rows(name: str, turns: list[Turn]) -> Iterable[list[str]]:
    def cells(ratio: float, error: float | None) -> list[str]:
        return [f"{ratio:.3f}", "" if error is None else f"{error:.3f}"]

    medians, means = tool_ratios(turns, statistics.median), tool_ratios(turns, statistics.mean)
    added_by_nsys = medians["nsys"][0] - 1 if "nsys" in medians else 0
    unit, scale = ("µs", NATIVE_STEP_KERNELS * 1e3) if WORKLOADS[name].native else ("ms", 1e6)
    for tool in sorted(medians, key=lambda each: (TOOLS.index(tool_split(each)[0]), each)):
        own = [turn for turn in turns if turn.tool == tool]
        processes = len({turn.pid for turn in own})
        yield [
            name,
            tool,
            f"{statistics.median(turn.step_ns for turn in own) / scale:.2f} {unit}",
            *cells(*medians[tool]),
            *cells(*means[tool]),
            f"{(medians[tool][0] - 1) / added_by_nsys:.2f}" if added_by_nsys > 0 else "",
            str(processes),
            str(len(own) // processes),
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
            kind = tool_split(tool)[0]
            if kind not in TORCH_PROFILERS:
                usual = workload.light_copies if kind in LIGHT_TOOLS else workload.copies
                for _ in range(copies or usual):
                    self.attempt(self.start, name, tool, 1)
            elif not workload.native:  # its turns are slow to begin and end, so it gets one copy
                self.attempt(self.start, name, tool, 1)
        return self.workers[first:]

    def take_turns(self, name: str, team: list[Worker], options: argparse.Namespace) -> list[Turn]:
        turns: list[Turn] = []
        cpus = options.cpus if WORKLOADS[name].pinned else ALL_CPUS
        # Cores differ, and a process that wanders among them varies by tens of percent. The
        # background threads of those that wait are kept off them.
        elsewhere = [cpu for cpu in ALL_CPUS if cpu not in cpus] or ALL_CPUS
        for worker in team:
            worker.pin(elsewhere)

        team = [each for each in team if self.attempt(each.run, settling_steps(name, each.tool))]

        def take_turn(worker: Worker) -> None:
            worker.pin(cpus)
            # The first step after a sleep finds the caches and the GPU's clocks cold.
            steps = worker.run(1 + WORKLOADS[name].turn_steps)[1:]
            worker.pin(elsewhere)
            turns.append(Turn(worker.tool, worker.pid, statistics.mean(steps)))

        rounds = options.rounds
        deadline = time.monotonic() + (0 if rounds else options.seconds or WORKLOADS[name].seconds)
        number = 0
        while team and (number < (rounds or FEWEST_ROUNDS) or time.monotonic() < deadline):
            for worker in random.sample(team, len(team)):
                is_done = (
                    tool_split(worker.tool)[0] in TORCH_PROFILERS and number >= PROFILER_ROUNDS
                )
                if not is_done and not self.attempt(take_turn, worker):
                    team.remove(worker)
                    turns[:] = [turn for turn in turns if turn.pid != worker.pid]
            number += 1
        (self.bench.directory / f"{name}.json").write_text(json.dumps([*map(asdict, turns)]))
        return turns if any(turn.tool == "untraced" for turn in turns) else []

    def compare(self, options: argparse.Namespace) -> Iterable[list[str]]:
        """One workload at a time, so that its workers fit in the GPU's memory."""
        for name in filter(options.workloads.__contains__, WORKLOADS):
            progress(f"starting {name}")
            started = self.start_team(name, options.tools, options.copies)
            team = [worker for worker in started if self.attempt(worker.wait_until_warm)]
            progress(f"timing {name}")
            if turns := self.take_turns(name, team, options):
                yield from timing_rows(name, turns)
            progress(f"ending {name}")
            finish(started)

    def accuracy(self) -> None:
        """Start-up is taken out, as the difference between a long trace and a short one."""
        progress("measuring growth and accuracy")
        # No step yet: while other processes start on the GPU, kernels seem longer than they are.
        short, long = (self.start("launch-bound", "gputrace", 0) for _ in range(2))
        profiled = self.start("launch-bound", "untraced", 0, WORKER_PROFILER="kernels")
        team = [short, long, profiled]
        for worker in team:
            worker.wait_until_warm()
        for worker in team:
            worker.ask(WARM_UP_STEPS)
        for worker in team:
            worker.answer()
        long.run(GROWTH_STEPS)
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
        print_table(
            ["launch-bound", "gputrace", "torch.profiler"],
            [
                ["Kernels in a step", f"{count:g}", f"{len(reference) / PROFILED_STEPS:g}"],
                ["Their time", f"{total_ns / 1e3:.1f} µs", f"{reference_ns / 1e3:.1f} µs"],
                ["Difference", f"{total_ns / reference_ns - 1:+.1%}", ""],
                ["Bytes for each further kernel", f"{growth:.1f}", ""],
            ],
        )

    def shares(self) -> Iterable[list[str]]:
        """What `sampled` makes of the same steps as the default mode."""
        progress("measuring the shares that `sampled` gives")
        pairs = {
            name: [self.start(name, tool, 0) for tool in ["gputrace", "sampled"]]
            for name in SHARE_WORKLOADS
        }
        for worker in itertools.chain(*pairs.values()):
            worker.wait_until_warm()
        for name, (exact, sampled) in pairs.items():
            sampled.run(WARM_UP_STEPS)
            step_ns = statistics.median(sampled.run(WARM_UP_STEPS))
            steps = int(SHARE_SECONDS * 1e9 / step_ns)
            sampled.run(steps)
            exact.run(2 * WARM_UP_STEPS + steps // 4)
            finish([exact, sampled])
            yield [name, *shares_compare(exact, sampled)]

    def long_job(self) -> None:
        """The worker checks its own result after each request."""
        progress(f"making {LONG_LAUNCHES:,} launches")
        worker = self.start("threads", "sampled", 0, GPUTRACE_MAX_SIZE=LONG_TRACE_LIMIT)
        worker.wait_until_warm()
        resident, sizes = [], []
        for _ in range(MEMORY_READINGS):
            for _ in range(MEMORY_READINGS):
                worker.run(LONG_LAUNCHES // NATIVE_STEP_KERNELS // MEMORY_READINGS**2)
            resident.append(worker.resident_bytes())
            sizes.append(worker.trace_bytes())
            progress(f"{resident[-1] / MIB:.1f} MiB resident, {sizes[-1] / MIB:.0f} MiB of trace")
        finish([worker])
        print_table(
            [f"{LONG_LAUNCHES:,} launches under `sampled`", "Measured"],
            [
                ["Exit status", str(worker.process.returncode)],
                [
                    "Change in memory after the first tenth",
                    f"{(resident[-1] - resident[0]) / MIB:+.1f} MiB",
                ],
                [
                    f"Largest trace, with a limit of {LONG_TRACE_LIMIT}",
                    f"{max(sizes) / MIB:.0f} MiB",
                ],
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


def steady_times(worker: Worker) -> dict[str, float]:
    """Of each kernel, for one step."""
    steps = worker.analysis("steps")["steady"]["count"]
    times: dict[str, float] = defaultdict(float)
    for kernel in worker.analysis("kernels")["kernels"]:
        times[kernel["name"]] += (kernel["steady_ns"] or 0) / steps
    return times


def shares_compare(exact: Worker, sampled: Worker) -> list[str]:
    truth, estimate = steady_times(exact), steady_times(sampled)
    whole, estimated_whole = sum(truth.values()), sum(estimate.values())
    top_ten = sorted(truth, key=truth.__getitem__)[-10:]
    error = max(abs(truth[name] / whole - estimate[name] / estimated_whole) for name in top_ten)
    return [f"{100 * error:.2f} points", f"{estimated_whole / whole:.3f}"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def tool(text: str) -> str:
    tool_split(text)
    return text


def parse_options() -> argparse.Namespace:
    parts = [*WORKLOADS, "accuracy", "shares", "memory", "long"]
    parser = argparse.ArgumentParser(description=__doc__)
    build = os.environ.get("GPUTRACE_BUILD") or HERE.parent / "build"
    parser.add_argument("--build", type=Path, default=build, help="default: %(default)s")
    parser.add_argument("--workloads", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--tools",
        nargs="+",
        type=tool,
        metavar="TOOL[,NAME=VALUE]...",
        help=f"of {', '.join(TOOLS)}, each with variables of its own; untraced always runs",
    )
    parser.add_argument("--seconds", type=positive, help="for each workload's rounds")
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
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="leave logs, traces and times there"
    )
    options = parser.parse_args()
    if not (options.build / "libgputrace.so").exists():
        parser.error(f"{options.build} holds no libgputrace.so: give the build with --build")
    return options


def measure(run: Run, options: argparse.Namespace) -> None:
    if WORKLOADS.keys() & options.workloads:
        print_table(TIMING_HEADING, run.compare(options))
    if "accuracy" in options.workloads:
        run.attempt(run.accuracy)
    if "shares" in options.workloads:
        heading = ["Workload", "Worst error in a top-ten share", "Kernel time ÷ CUPTI's"]
        run.attempt(print_table, heading, run.shares())
    if "long" in options.workloads:
        run.attempt(run.long_job)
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
