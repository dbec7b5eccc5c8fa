"""A directory in which a test compiles small programs, runs them and reads their traces."""

import contextlib
import json
import os
import signal
import subprocess
import textwrap
from pathlib import Path

from support.build import GPUTRACE, SHIM

# Only a hang reaches this.
TIMEOUT_SECONDS = 120


def clean_environment(changes=None):
    """An environment that holds nothing of the developer's but PATH. None unsets a variable."""
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C", **(changes or {})}
    environment["QEMU_CPU"] = os.environ.get("QEMU_CPU")  # from scripts/test-aarch64
    return {name: str(value) for name, value in environment.items() if value is not None}


class Workspace:
    """Relative names are relative to `path`, which is also where commands run."""

    def __init__(self, path):
        self.path = Path(path).resolve()
        self.traces = 0

    def __truediv__(self, name):
        return self.path / name

    def write(self, name, text):
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def program(self, name, source, *flags, cxx=False):
        """Compiles `source`, a Path or the code itself. Every library in `flags` becomes NEEDED."""
        output = self / name
        output.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(source, Path):
            source = self.write(f"sources/{output.name}.{'cc' if cxx else 'c'}", source)
        compiler = "g++" if cxx or source.suffix == ".cc" else "gcc"
        options = ["-D_GNU_SOURCE", "-Wl,--no-as-needed", *flags]
        self.run([compiler, "-o", output, source, *options], status=0)
        return output

    def library(self, name, source, *flags, cxx=False):
        """The same for a shared library. Its SONAME is its file name, unless a flag gives one."""
        soname = f"-Wl,-soname,{Path(name).name}"
        return self.program(name, source, "-shared", "-fPIC", soname, *flags, cxx=cxx)

    def start(self, command, env=None, cwd=".", **options):
        """A Popen with text pipes, leading its own process group, in a clean environment."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(
            [str(word) for word in command],
            env=clean_environment(env),
            cwd=self / cwd,
            errors="surrogateescape",
            start_new_session=True,
            **{**pipes, **options},
        )

    def run(self, command, env=None, status=None, input=None, timeout=TIMEOUT_SECONDS, **options):
        """Runs a command untraced. It must exit with `status`, if that is given."""
        with self.start(command, env, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout)
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        assert status in (None, process.returncode), f"{process.args}:\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def tracing(self, env=None, shim=SHIM):
        """`env` with the shim first in LD_PRELOAD, quiet, and writing to a new GPUTRACE_DIR."""
        self.traces += 1
        env = {"GPUTRACE_DIR": self / f"trace{self.traces}", "GPUTRACE_QUIET": 1, **(env or {})}
        return {**env, "LD_PRELOAD": f"{shim} {env.get('LD_PRELOAD') or ''}".strip()}

    def trace(self, command, env=None, shim=SHIM, **options):
        """Runs a command under the shim. The result's `trace` is the trace directory."""
        env = self.tracing(env, shim)
        result = self.run(command, env, **options)
        result.trace = env["GPUTRACE_DIR"]
        return result

    def gputrace(self, *arguments, **options):
        return self.run([GPUTRACE, *arguments], **options)

    def json(self, subcommand, *arguments, **options):
        """What `gputrace SUBCOMMAND --json ARGUMENTS` printed, parsed."""
        result = self.gputrace(subcommand, "--json", *arguments, **options)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)
