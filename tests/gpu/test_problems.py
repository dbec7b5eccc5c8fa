"""The planted problems of examples/problems, on a real GPU and one at a time.

Run this file alone: other work on the GPU changes the findings. Programs that have had no turn
after GPUTRACE_TEST_SECONDS are skipped. If GPUTRACE_TEST_KEEP names a directory, each trace is
left there as soon as it is sealed, in problems-*.tar.
"""

import os
import sqlite3
import statistics
from pathlib import Path

import pytest

from gpu_runs import require_gpu
from problem_runs import Recorder
from support import Workspace

SLOW = {
    "wait_in_loop": "wait-in-loop",
    "slow_loader": "input-stall",
    "pageable_copy": "pageable-copy",
    "fp32_matmul": "fp32-matmul",
    "unaligned_matmul": "unaligned-matmul",
    "unfused_attention": "unfused-attention",
    "launch_bound": "launch-bound",
    "allocation_churn": "allocation-churn",
    "late_rank": "late-rank",
    "layout_conversion": "layout-conversion",
    "accidental_float64": "float64",
    "unfused_optimizer": "unfused-optimizer",
    "slow_attention": "slow-attention",
    "strided_access": "strided-access",
    "poor_matmul_shape": "poor-matmul-shape",
    "unfused_elementwise": "unfused-elementwise",
    "repeated_casts": "repeated-casts",
}
BROKEN = {
    "leak": "memory-growth",
    "hung_kernel": "gpu-hang",
    "out_of_memory": "out-of-memory",
    "bad_index": "kernel-fault",
}
# The work that the cure leaves alone differs between two runs, by up to this part of a step.
STEP_NOISE = 0.02


class Recordings(Workspace):
    def json(self, subcommand, *arguments):
        for name in arguments:
            if not name.startswith("-") and not (self / f"{name}.recorded").exists():
                pytest.skip(f"{name} was not recorded in time")
        return super().json(subcommand, *arguments)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    require_gpu()
    work = Recordings(tmp_path_factory.mktemp("problems"))
    out = Path(os.environ["GPUTRACE_TEST_KEEP"]) if os.environ.get("GPUTRACE_TEST_KEEP") else None
    Recorder(work, float(os.environ.get("GPUTRACE_TEST_SECONDS", "600")), out).record()
    return work


def marked_line(script):
    lines = script.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if "# the problem" in line)


@pytest.mark.parametrize(("name", "code"), {**SLOW, **BROKEN}.items())
def test_the_problem_is_the_top_finding_at_its_line(recorded, name, code):
    top = recorded.json("report", name)["findings"][0]
    script = recorded / f"{name}.py"
    assert (top["code"], top["source"]) == (
        code,
        {"file": str(script), "line": marked_line(script)},
    )
    assert top["severity"] != "note"


@pytest.mark.parametrize("name", SLOW)
def test_the_advice_helps_by_no_more_than_its_bound(recorded, name):
    report = recorded.json("report", name)
    before = report["gpu"]["steps"]["steady"]
    after = recorded.json("steps", f"{name}-fixed")["steady"]
    bound = report["findings"][0]["recoverable_ns"] / before["count"]
    print(f"{name}: {before['mean_ns']} ns, fixed {after['mean_ns']} ns, bound {bound:.0f} ns")
    assert 0 < before["mean_ns"] - after["mean_ns"] <= bound + STEP_NOISE * before["mean_ns"]


@pytest.mark.parametrize("name", sorted({*SLOW, "leak"} - {"launch_bound"}))
def test_a_well_tuned_run_gets_no_warning(recorded, name):
    findings = recorded.json("report", f"{name}-fixed")["findings"]
    assert [finding["headline"] for finding in findings if finding["severity"] != "note"] == []


def test_a_graph_cures_the_launches(recorded):
    """It still reads a result in each step, and fuses nothing. A quick host makes those count."""
    findings = recorded.json("report", "launch_bound-fixed")["findings"]
    warnings = {each["code"] for each in findings if each["severity"] != "note"}
    assert warnings <= {"wait-in-loop", "unfused-elementwise"}


def test_backward_kernels_have_their_autograd_node(recorded):
    groups = recorded.json("kernels", "--by=operation", "train")["groups"]
    assert {"AddmmBackward0", "aten::linear"} <= {group["label"] for group in groups}


def test_two_identical_runs_do_not_differ(recorded):
    assert not recorded.json("diff", "fp32_matmul-fixed", "fp32_matmul-again")["changed"]


def test_diff_names_a_swapped_library(recorded):
    diff = recorded.json("diff", "solver-new", "solver-old")
    assert diff["kernels"][0]["short_name"] == "average_neighbours"
    assert [library["name"] for library in diff["libraries"]] == ["libsmooth.so"]
    assert recorded.json("report", "solver-old")["findings"][0]["code"] == "small-grid"


def test_kernel_statistics_agree_with_nsys(recorded):
    if not (recorded / "nsys.sqlite").exists():
        pytest.skip("needs an nsys that can export SQLite")
    query = """SELECT end - start FROM CUPTI_ACTIVITY_KIND_KERNEL
               JOIN StringIds ON id = shortName WHERE value = ?"""
    database = sqlite3.connect(recorded / "nsys.sqlite")
    kernels = recorded.json("kernels", "solver-old")["kernels"]
    assert len(kernels) == 2
    for kernel in kernels:
        durations = [row[0] for row in database.execute(query, [kernel["short_name"]])]
        assert kernel["count"] == len(durations)
        assert kernel["total_ns"] == pytest.approx(sum(durations), rel=0.03)
        assert kernel["median_ns"] == pytest.approx(statistics.median(durations), rel=0.03)
