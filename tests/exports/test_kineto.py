"""`export --format kineto`, as HolisticTraceAnalysis reads it."""

import json

import pytest

from jobs import AWKWARD
from readers import holistic_trace_analysis
from support.synthetic import MS, US, Trace


def events(path, category):
    return [e for e in json.loads(path.read_text())["traceEvents"] if e.get("cat") == category]


def test_its_breakdown_agrees_with_ours(work, job, export):
    steps = ["--step", "3-10"]
    theirs = holistic_trace_analysis(export("kineto", job, *steps, to="ranks/"))
    assert theirs["steps"] == list(range(3, 11))
    assert len(theirs["launches"]) == 8 * 4
    assert [row["rank"] for row in theirs["temporal"]] == [0, 1]
    for row in theirs["temporal"]:
        part = [*steps, "--rank", row["rank"]]
        kernels = work.json("kernels", *part, job)["kernels"]
        totals = {k["name"]: k["sum (us)"] for k in theirs["kernels"] if k["rank"] == row["rank"]}
        for kernel in kernels:
            assert totals[kernel["name"]] == kernel["total_ns"] / US
        splits = [step["split"] for step in work.json("steps", *part, job)["steps"]]
        for column, keys in [
            ("compute_time(us)", ["compute_ns"]),
            ("non_compute_time(us)", ["communication_ns", "copy_ns"]),
            ("idle_time(us)", ["idle_ns"]),
        ]:
            ours = sum(split[key] for split in splits for key in keys) / US
            assert row[column] == pytest.approx(ours, rel=0.01)


def test_rounding_keeps_the_total_of_short_kernels(work, export):
    with Trace(work / "trace").process() as program:
        for _ in range(1000):
            program.launch("short", 1400)
            program.host(137)
    kernels = events(export("kineto", work / "trace"), "kernel")
    assert all(isinstance(kernel["ts"], int) for kernel in kernels)
    assert sum(kernel["dur"] for kernel in kernels) == pytest.approx(1400, rel=0.01)
    assert {kernel["args"]["duration_ns"] for kernel in kernels} == {1400}


def test_each_process_gets_a_file_and_a_rank_of_its_own(work, export):
    for rank in [3, 3, None]:
        with Trace(work / "trace").process(rank=rank) as program:
            program.launch("scale", MS)
    with Trace(work / "trace").process(rank=3) as helper:
        helper.allocate(0x1000, 1)
    export("kineto", work / "trace", to="out.json")
    files = sorted(work.path.glob("out*"))
    assert [file.name for file in files] == [f"out.rank{rank}.json" for rank in (3, 4, 5)]
    assert [json.loads(file.read_text())["distributedInfo"]["rank"] for file in files] == [3, 4, 5]
    assert all(len(events(file, "kernel")) == 1 for file in files)


def test_awkward_names_stay_text(awkward, export):
    path = export("kineto", awkward)
    assert path.read_text().replace("\n", "").isprintable()
    assert [event["name"] for event in events(path, "kernel")] == list(AWKWARD.values())
    assert [event["name"] for event in events(path, "user_annotation")] == list(AWKWARD.values())
