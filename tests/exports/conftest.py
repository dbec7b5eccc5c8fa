"""Traces to export. Their times are exact, so that tests can say what each reader must find."""

import pytest

from jobs import awkward_write, job_write


@pytest.fixture
def job(work):
    return job_write(work / "job")


@pytest.fixture
def awkward(work):
    return awkward_write(work / "awkward")


@pytest.fixture
def export(work):
    def run(form, trace, *options, to=None):
        to = to or f"out.{form}"
        work.gputrace("export", "--format", form, "-o", to, *options, trace, status=0)
        return work / to

    return run
