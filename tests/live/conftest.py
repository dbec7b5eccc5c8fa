"""Jobs that keep running while a test looks at them."""

import contextlib
import os
import signal
import sys

import pytest

from support.fake_cuda import PYTHON_PRELUDE, FakeCuda


class Jobs:
    def __init__(self, work):
        self.work = work
        self.processes = []

    def start(self, *scripts, trace="trace", **variables):
        """Runs each script of the fake client from its own line of train.py, from line 2 on."""
        lines = [PYTHON_PRELUDE, *(f"cuda({script.encode()!r})" for script in scripts)]
        program = self.work.write(f"{len(self.processes)}/train.py", "\n".join(lines))
        env = FakeCuda.env({"GPUTRACE_DIR": self.work / trace, **variables})
        self.processes.append(self.work.start([sys.executable, program], self.work.tracing(env)))
        return self.processes[-1]

    def ready(self, *scripts, **options):
        """The same, once the scripts have said something."""
        process = self.start(*scripts, **options)
        assert process.stdout.readline(), process.stderr.read()
        return process


def jobs_in(work):
    started = Jobs(work)
    yield started
    for process in started.processes:
        with process, contextlib.suppress(ProcessLookupError):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def jobs(work):
    yield from jobs_in(work)


@pytest.fixture(scope="module")
def module_jobs(module_work):
    yield from jobs_in(module_work)
