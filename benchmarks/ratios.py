"""From the times of workers' turns to each tool's ratio to untraced time."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Turn:
    tool: str
    pid: int
    step_ns: float


def steadied(turns: Sequence[Turn]) -> list[Turn]:
    """Takes out of each turn the part of the machine's slowness that the turns around it show."""
    times = defaultdict(list)
    for turn in turns:
        times[turn.tool].append(math.log(turn.step_ns))
    usual = {tool: statistics.median(each) for tool, each in times.items()}
    slowness = [math.log(turn.step_ns) - usual[turn.tool] for turn in turns]
    around = [a + b for a, b in zip([0.0, *slowness[:-1]], [*slowness[1:], 0.0], strict=True)]
    slope = statistics.linear_regression(around, slowness).slope if len(set(around)) > 1 else 0
    return [
        Turn(turn.tool, turn.pid, turn.step_ns / math.exp(slope * each))
        for turn, each in zip(turns, around, strict=True)
    ]


def tool_ratios(
    turns: Sequence[Turn], average: Callable[[list[float]], float]
) -> dict[str, tuple[float, float | None]]:
    """For each tool, its processes' mean over that of the untraced ones, and the standard error."""
    times = defaultdict(list)
    for turn in steadied(turns):
        times[turn.tool, turn.pid].append(turn.step_ns)
    averages = defaultdict(list)
    for (tool, _), each in times.items():
        averages[tool].append(average(each))
    base = statistics.mean(averages["untraced"])

    def error(tool: str) -> float | None:
        both = [averages[tool], averages["untraced"]]
        if tool == "untraced" or min(map(len, both)) < 2:
            return None
        return math.sqrt(sum(statistics.variance(each) / len(each) for each in both)) / base

    return {tool: (statistics.mean(each) / base, error(tool)) for tool, each in averages.items()}
