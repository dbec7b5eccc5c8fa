"""Where the sources and the build under test are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUTRACE_BUILD") or ROOT / "build").resolve()
SHIM = BUILD / "libgputrace.so"
GPUTRACE = BUILD / "gputrace"
