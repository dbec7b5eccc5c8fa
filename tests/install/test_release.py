"""A release, installed outside the checkout in each way, diagnoses the demo's failed import.

These take minutes, and run only if GPUTRACE_TEST_RELEASE names what scripts/build-wheel filled.
"""

import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from support import BUILD, ROOT

RELEASE = os.environ.get("GPUTRACE_TEST_RELEASE")
pytestmark = pytest.mark.skipif(not RELEASE, reason="GPUTRACE_TEST_RELEASE is not set")
BUILD_SECONDS = 3600


def released(pattern):
    (path,) = Path(RELEASE).resolve().glob(pattern)
    return path


def pip_install(work, requirement):
    work.run([sys.executable, "-m", "venv", "env"], status=0)
    command = ["env/bin/pip", "install", requirement]
    work.run(command, os.environ, status=0, timeout=BUILD_SECONDS)
    return work / "env"


def unpack(work):
    work.run(["tar", "-xf", released("*-linux-*.tar.gz")], status=0)
    (prefix,) = work.path.glob("gputrace-*")
    return prefix


INSTALLS = {
    "wheel": lambda work: pip_install(work, released("*-py3-none-*manylinux_2_17_*.whl")),
    "tarball": unpack,
    "checkout": lambda work: pip_install(work, ROOT),
    "git": lambda work: pip_install(work, f"git+file://{ROOT}"),
}


@pytest.fixture(scope="module")
def demo(module_work):
    """The package and the old libraries that the demo prepares. test_demo.py judges the rest."""
    env = {**os.environ, "GPUTRACE_BUILD": BUILD}
    module_work.run([ROOT / "scripts/demo"], env, timeout=BUILD_SECONDS)
    return shutil.copytree(BUILD / "demo", module_work / "demo")


@pytest.mark.parametrize("way", INSTALLS)
def test_the_failed_import_is_diagnosed_and_fixed(work, demo, way):
    path = f"{INSTALLS[way](work)}/bin:/usr/bin:/bin"
    env = {"PATH": path, "LD_LIBRARY_PATH": demo / "old-gcc/lib"}
    program = f"python3 {demo}/main.py"
    script = f"LD_PRELOAD=$(gputrace --lib) {program}; gputrace report"
    report = work.run(["sh", "-c", script], env, status=1).stdout
    assert "error[missing-symbol-version]" in report
    assert "old-gcc/lib/libstdc++.so.6" in report
    fixed = work.run(["sh", "-c", f"gputrace run --fix -- {program}"], env, status=0)
    assert "by the threaded back end" in fixed.stdout


def test_the_terms_of_what_is_linked_in_are_met(work):
    licenses = unpack(work) / "share/doc/gputrace/licenses"
    assert "LESSER GENERAL PUBLIC LICENSE" in (licenses / "LGPL-2.1").read_text()
    versions = dict(line.split() for line in (licenses / "VERSIONS").read_text().splitlines())
    with tarfile.open(released("*-sources.tar")) as sources:
        names = {name.split("/", 1)[-1] for name in sources.getnames()}
    assert {f"glibc/glibc_{versions['glibc']}.dsc", "gputrace/CMakeLists.txt"} <= names
