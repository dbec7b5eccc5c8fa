"""The planted problems of examples/problems, on a real GPU and one at a time.

Run this file alone: other work on the GPU changes the findings. If OUT names a directory, the
traces and their reports are left there, in problems-*.tar.gz.
"""

import os
import shutil
import sqlite3
import statistics
import sys
import tarfile
from pathlib import Path

import pytest

from gpu_runs import EXAMPLES, SOURCES, TIMEOUT_SECONDS, find_nsys, require_gpu, torchrun
from support import GPUTRACE, SHIM, Workspace
from support.frames import pack_small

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
}
BROKEN = {
    "leak": "memory-growth",
    "hung_kernel": "gpu-hang",
    "out_of_memory": "out-of-memory",
    "bad_index": "kernel-fault",
}
# Two runs of one program differ by a little.
BOUND_TOLERANCE = 1.05
ARCHIVES = 4


class Recorder:
    """It works on copies, so that no path of this checkout gets into a recording."""

    def __init__(self, work):
        self.work = work
        shutil.copytree(EXAMPLES / "problems", work.path, dirs_exist_ok=True)
        for path in [GPUTRACE, SHIM, SOURCES / "in_turn.py", EXAMPLES / "train.py"]:
            shutil.copy(path, work.path)

    def start(self, name, command, env=None):
        with open(self.work / f"{name}.log", "w") as log:
            command = ["./gputrace", "run", "-o", name, "--", *command]
            return self.work.start(command, {**os.environ, **(env or {})}, stderr=log)

    def record(self, name, command, env=None):
        self.start(name, command, env).communicate(timeout=TIMEOUT_SECONDS)

    def record_python(self):
        runs = {"fp32_matmul-again": ["fp32_matmul.py", "--fixed"]}
        for name in {*SLOW, *BROKEN} - {"late_rank"}:
            runs[name] = [f"{name}.py"]
        for name in {*SLOW, "leak"} - {"late_rank"}:
            runs[f"{name}-fixed"] = [f"{name}.py", "--fixed"]
        waiting = [
            self.start(name, [sys.executable, "in_turn.py", self.work / script, *options])
            for name, (script, *options) in sorted(runs.items())
        ]
        self.build_solver()
        for process in waiting:
            process.stdout.readline()
        # The next one starts while this one exits and is sealed.
        for process in waiting:
            print(file=process.stdin, flush=True)
            while process.stdout.readline() not in ("done\n", ""):
                pass
        for process in waiting:
            process.communicate(timeout=TIMEOUT_SECONDS)

    def record_ranks(self):
        self.record("late_rank", torchrun(self.work / "late_rank.py").command)
        self.record("late_rank-fixed", torchrun(self.work / "late_rank.py", "--fixed").command)

    def build_solver(self):
        for copy, blocks in {"old": 4, "new": 4096}.items():
            (self.work / copy).mkdir()
            shared = ["-shared", "-Xcompiler=-fPIC", f"-DBLOCKS={blocks}"]
            self.nvcc(*shared, "-o", f"{copy}/libsmooth.so", "smooth.cu")
        self.nvcc("-o", "solver", "solver.cu", "-Lnew", "-lsmooth")

    def record_solver(self):
        for copy in ["old", "new"]:
            self.record(f"solver-{copy}", ["./solver"], {"LD_LIBRARY_PATH": self.work / copy})
        if find_nsys():
            profile = [find_nsys(), "profile", "-t", "cuda", "-s", "none", "--export=sqlite"]
            env = {**os.environ, "LD_LIBRARY_PATH": self.work / "old"}
            self.work.run([*profile, "-o", "nsys", "./solver"], env)

    def nvcc(self, *arguments):
        self.work.run(["nvcc", "-arch=native", *arguments], os.environ, status=0)

    def keep(self, directory):
        for trace in {seal.parent for seal in self.work.path.glob("*/*.seal")}:
            pack_small(trace, trace.with_suffix(".gputrace"))
        packs = sorted(self.work.path.glob("*.gputrace"))
        parts = [[*self.work.path.glob("*.log"), *self.work.path.glob("nsys.*")]]
        for number, part in enumerate(parts + [packs[n::ARCHIVES] for n in range(ARCHIVES)]):
            with tarfile.open(directory / f"problems-{number}.tar.gz", "w:gz") as archive:
                for path in part:
                    archive.add(path, path.name)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    require_gpu()
    recorder = Recorder(Workspace(tmp_path_factory.mktemp("problems")))
    try:
        recorder.record_python()
        recorder.record("train", [sys.executable, "train.py"])
        recorder.record_solver()
        recorder.record_ranks()
    finally:
        if os.environ.get("OUT"):
            recorder.keep(Path(os.environ["OUT"]))
    return recorder.work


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
    assert 0 < before["mean_ns"] - after["mean_ns"] <= bound * BOUND_TOLERANCE


@pytest.mark.parametrize("name", [*SLOW, "leak"])
def test_a_well_tuned_run_gets_no_warning(recorded, name):
    findings = recorded.json("report", f"{name}-fixed")["findings"]
    assert [finding["headline"] for finding in findings if finding["severity"] != "note"] == []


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
