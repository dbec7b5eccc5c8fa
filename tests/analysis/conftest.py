"""A synthetic trace for each test, and short ways to ask about it."""

import pytest

from support.synthetic import Trace


class Analysed(Trace):
    def __init__(self, work, name):
        super().__init__(work / name)
        self.work = work

    def json(self, subcommand, *options):
        return self.work.json(subcommand, *options, self.path)

    def text(self, subcommand, *options):
        result = self.work.gputrace(subcommand, *options, self.path)
        assert result.returncode in (0, 1), result.stderr
        return result.stdout

    def kernels(self, *options):
        return {
            kernel["short_name"]: kernel for kernel in self.json("kernels", *options)["kernels"]
        }

    def lines(self, *options):
        """For each kernel, its launches by line."""
        return {
            name: {site["line"]: site["count"] for site in kernel["sites"]}
            for name, kernel in self.kernels(*options).items()
        }

    def findings(self):
        return self.json("report")["findings"]


@pytest.fixture
def trace(work):
    return Analysed(work, "trace")


@pytest.fixture
def other(work):
    return Analysed(work, "other")
