"""CPython's and NumPy's own tests give the same results traced. They take too long for CI.

GPUTRACE_TEST_OUTSIDE names a Python that has its `test` package, NumPy, pytest and hypothesis.
"""

import os
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

PYTHON = os.environ.get("GPUTRACE_TEST_OUTSIDE")
TIMEOUT_SECONDS = 3600
CPYTHON = ["ctypes", "import", "importlib", "subprocess", "threading", "os", "multiprocessing_fork"]
SUITES = {name: ["test", f"test_{name}", "--junit-xml"] for name in CPYTHON}
SUITES["numpy"] = ["pytest", "--pyargs", "numpy._core", "-m", "not slow", "--junit-xml"]

pytestmark = pytest.mark.skipif(not PYTHON, reason="set GPUTRACE_TEST_OUTSIDE to run them")


def outcomes(work, suite, name, env):
    report = work / f"{name}.xml"
    with open(work / f"{name}.log", "w") as log:
        command = [PYTHON, "-m", *SUITES[suite], report]
        work.run(command, env, timeout=TIMEOUT_SECONDS, stdout=log, stderr=subprocess.STDOUT)
    kinds = {"failure", "error", "skipped"}
    return {
        (case.get("classname"), case.get("name")): sorted({child.tag for child in case} & kinds)
        for case in ElementTree.parse(report).iter("testcase")
    }


@pytest.mark.parametrize("suite", SUITES)
def test_same_results(work, suite):
    env = {"HOME": work.path, "LC_ALL": "C.UTF-8"}
    tracing = work.tracing(env)
    plain = outcomes(work, suite, "plain", env)
    traced = outcomes(work, suite, "traced", tracing)
    images = len(list(tracing["GPUTRACE_DIR"].glob("*.journal")))
    shutil.rmtree(tracing["GPUTRACE_DIR"])
    print(f"{suite}: {len(plain)} tests, {images} process images")
    assert plain and images
    assert traced == plain
