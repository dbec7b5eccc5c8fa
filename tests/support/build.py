"""Where the sources and the build under test are."""

import contextlib
import fcntl
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUTRACE_BUILD") or ROOT / "build").resolve()
SHIM = BUILD / "libgputrace.so"
GPUTRACE = BUILD / "gputrace"


@contextlib.contextmanager
def alone_with(path):
    """Keeps the other test processes from making `path` at the same time."""
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def fetch_once(path, *command):
    """Runs the command that makes `path`, unless that exists."""
    with alone_with(path):
        if not path.exists():
            subprocess.run(command, check=True)


def variant_build(name, target, *options):
    """Builds one target with other CMake options, and returns that build's directory."""
    directory = BUILD / name
    configure = ["cmake", "-S", ROOT, "-B", directory, "-G", "Ninja", *options]
    with alone_with(directory):
        subprocess.run([*configure, f"-DPRIVATE_DEPS={BUILD / 'deps'}"], check=True)
        subprocess.run(["cmake", "--build", directory, "--target", target], check=True)
    return directory
