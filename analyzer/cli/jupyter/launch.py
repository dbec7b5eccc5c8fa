"""Starts ipykernel under gputrace. `gputrace jupyter` put this file beside kernel.json.

usage: python launch.py --preload=SHIM IPYKERNEL_ARGUMENT...
"""

from __future__ import annotations

import ctypes
import os
import runpy
import sys
from typing import NoReturn

PRELOAD_OPTION = "--preload="
MAX_CAUSES = 100


def restart_with(shim: str) -> NoReturn:
    """An LD_PRELOAD in kernel.json could only replace the user's own. This adds to it."""
    env = dict(os.environ, GPUTRACE_KERNEL=os.path.join(os.path.dirname(__file__), "kernel.json"))
    if os.path.exists(shim):
        env["LD_PRELOAD"] = f"{shim} {env.get('LD_PRELOAD', '')}".strip()
    else:
        print(f"gputrace: {shim} is gone; run `gputrace jupyter` again", file=sys.stderr)
    os.execve(sys.executable, [sys.executable, __file__, *sys.argv[2:]], env)


def messages(error: BaseException | None) -> list[str]:
    """Packages often wrap the loader's message in an exception of their own."""
    found: list[object] = []
    for _ in range(MAX_CAUSES):
        if error is None:
            break
        found += error.args[:1]
        error = error.__cause__ or error.__context__
    return [message for message in found if isinstance(message, str)]


def watch_cells(shim: ctypes.CDLL) -> None:
    from IPython.core.compilerop import CachingCompiler
    from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

    cache, init_events = CachingCompiler.cache, InteractiveShell.init_events

    def cache_and_name(
        self: CachingCompiler, code: str, number: int = 0, *rest: str, **options: str
    ) -> str:
        file: str = cache(self, code, number, *rest, **options)
        if number:  # magics such as %timeit compile without one
            shim.gputrace_cell_named(os.fsencode(file), number)
        return file

    def cell_ended(result: ExecutionResult | None) -> None:
        for message in messages(result and result.error_in_exec):
            shim.gputrace_cell_raised(message.encode(errors="replace"))

    def init_events_and_watch(self: InteractiveShell) -> None:
        init_events(self)
        self.events.register("post_run_cell", cell_ended)

    CachingCompiler.cache = cache_and_name
    InteractiveShell.init_events = init_events_and_watch


def main() -> None:
    if sys.argv[1:] and sys.argv[1].startswith(PRELOAD_OPTION):
        restart_with(sys.argv[1][len(PRELOAD_OPTION) :])
    # As ipykernel's own launcher does, leave it to IPython to put a directory on the path.
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
    shim = ctypes.CDLL(None)
    if hasattr(shim, "gputrace_cell_named"):
        watch_cells(shim)
    runpy.run_module("ipykernel_launcher", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
