"""One report for a job, whose hosts' clocks do not agree."""

import pytest

from support.synthetic import MS, SECOND

RANKS = 4


def record_job(trace, delay_ns, compute_ns=lambda rank: 10 * MS, nccl_build=lambda rank: "1"):
    for rank in range(RANKS):
        with trace.process(
            rank=rank, host=f"node{rank}", boot_ns=(9 - rank) * 555 * SECOND
        ) as program:
            nccl = {"library": "/env/libnccl.so.2", "build": nccl_build(rank)}
            for step in range(24):
                arrivals = [delay_ns(each, step) + compute_ns(each) for each in range(RANKS)]
                program.host(delay_ns(rank, step))
                program.at(20).launch("gemm", compute_ns(rank))
                waits_ns = max(arrivals) - arrivals[rank]
                program.at(30).launch("ncclDevKernel_AllReduce", MS + waits_ns, blocks=4, **nccl)
                program.wait()


def test_the_late_rank_and_what_it_was_doing(trace):
    record_job(trace, lambda rank, step: 50 * MS * (rank == 2))
    report = trace.json("report")
    (finding,) = report["findings"]
    assert finding["headline"].startswith("rank 2 is late")
    assert finding["source"]["line"] == 20
    assert "host work before train.py:20" in " ".join(finding["notes"])
    processes = report["gpu"]["processes"]
    steps = processes[0]["steady_steps"]
    assert finding["recoverable_ns"] == pytest.approx(50 * MS * steps, rel=0.01)
    assert [process["came_last"] for process in processes] == [0, 0, steps, 0]
    assert "rank 3" in trace.text("report")


def test_a_rank_with_slower_kernels(trace):
    record_job(
        trace, lambda rank, step: 0, compute_ns=lambda rank: 15 * MS if rank == 1 else 10 * MS
    )
    (finding,) = trace.findings()
    assert finding["headline"].startswith("rank 1 is late")
    assert "its kernels take 50% more time" in " ".join(finding["notes"])


def test_no_rank_is_blamed_when_they_take_turns(trace):
    record_job(trace, lambda rank, step: 50 * MS * (rank == step % RANKS))
    assert "late-rank" not in [finding["code"] for finding in trace.findings()]


def test_being_late_once_is_only_a_note(trace):
    record_job(trace, lambda rank, step: SECOND * (rank == 2 and step == 9))
    report = trace.json("report")
    assert [(f["code"], f["severity"]) for f in report["findings"]] == [("late-rank", "note")]
    assert "wait for rank 2" in report["gpu"]["verdict"]


def test_a_balanced_job_is_silent(trace):
    record_job(trace, lambda rank, step: 0)
    assert trace.findings() == []


def test_ranks_that_loaded_different_builds(trace):
    record_job(trace, lambda rank, step: 0, nccl_build=lambda rank: "2" if rank == 3 else "1")
    (finding,) = trace.findings()
    assert finding["code"] == "ranks-differ"
    assert [row["label"] for row in finding["evidence"]] == ["rank 0", "rank 3"]
