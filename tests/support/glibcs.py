"""Real releases of glibc, and programs that run under their loaders."""

import functools
import os

from support.build import ROOT, SHIM, fetch_once, variant_build
from support.conda import conda_prefix

OLDEST = "2.17"
CONDA_SYSROOTS = (OLDEST, "2.28", "2.39")
DEBIAN_SUITES = {"2.31": "bullseye", "2.36": "bookworm", "2.41": "trixie"}
EVERY = sorted([*CONDA_SYSROOTS, *DEBIAN_SUITES])
VERSIONS = EVERY if os.environ.get("GPUTRACE_TEST_GLIBCS") == "all" else [OLDEST]
LOADER = "ld-linux-x86-64.so.2"


def sysroot(version):
    return conda_prefix(f"sysroot_linux-64={version}") / "x86_64-conda-linux-gnu" / "sysroot"


def directory(version):
    """Where that release's loader and libraries are."""
    if version in CONDA_SYSROOTS:
        return sysroot(version) / "lib64"
    root = ROOT / ".deps" / f"glibc-{version}"
    fetch_once(root, ROOT / "scripts/apt-fetch", "--suite", DEBIAN_SUITES[version], root, "libc6")
    return next(root.rglob("libc.so.6")).parent


def flags(version, is_library):
    """gcc's flags for a file that is built against the oldest release and runs under this one."""
    old = sysroot(OLDEST)
    linking = [f"--sysroot={old}", f"-B{old}/usr/lib64", f"-L{old}/lib64", f"-L{old}/usr/lib64"]
    running = f"-Wl,--dynamic-linker={directory(version)}/{LOADER},-rpath,{directory(version)}"
    return linking if is_library else [*linking, running]


@functools.cache
def portable_shim():
    """The shim as a release has it: linked against the oldest."""
    return variant_build("portable", "shim", f"-DGPUTRACE_SYSROOT={sysroot(OLDEST)}") / SHIM.name
