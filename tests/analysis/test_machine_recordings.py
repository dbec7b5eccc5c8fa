"""Recordings of tests/gpu/workloads from an H100, on which other processes held idle contexts."""

import lzma
from pathlib import Path

import pytest

from support.machine_checks import check_groups, check_neighbours

RECORDINGS = Path(__file__).parent / "recordings" / "machine"


def unpacked(work, name):
    (work / name).write_bytes(lzma.decompress((RECORDINGS / f"{name}.xz").read_bytes()))
    return name


@pytest.mark.parametrize("mode", ["healthy", "split", "late", "hung", "mismatch"])
def test_four_ranks_in_two_groups(work, mode):
    check_groups(mode, work.json("report", unpacked(work, mode)))


def test_a_loop_beside_a_hog(work):
    names = [unpacked(work, name) for name in ["alone", "beside"]]
    check_neighbours(*(work.json("report", name) for name in names), work.json("diff", *names))


def test_ranks_that_spin_in_one_wait_are_shown_together(work):
    text = work.gputrace("report", unpacked(work, "hung")).stdout
    assert "rank 0, rank 1, rank 2: waiting for the GPU" in text
