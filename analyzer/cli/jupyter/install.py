"""Adds a traced kernel for the Python that runs this. Only that Python knows where kernels go.

usage: python -c THIS_TEXT LAUNCHER_TEXT SHIM NAME    NAME may be empty.
"""

# ruff: noqa: E402
from __future__ import annotations

import sys

# A file in the working directory must not take the place of a module.
sys.path[:] = filter(None, sys.path)

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any, NoReturn

EXIT_UNUSABLE = 2
LAUNCHER = "launch.py"
NAME_CHARACTERS = "a-z0-9._-"


def fail(message: str) -> NoReturn:
    print(f"gputrace: {message}", file=sys.stderr)
    sys.exit(EXIT_UNUSABLE)


def environment_name() -> str:
    prefix = Path(sys.prefix)
    return (prefix.parent if prefix.name.strip(".") in ("venv", "env") else prefix).name


def existing_spec(file: Path) -> dict[str, Any]:
    """What the user added to it, such as a fix, is kept."""
    if not file.exists():
        return {}
    try:
        spec: dict[str, Any] = json.loads(file.read_bytes())
        python, launcher = spec["argv"][:2]
        same_environment = Path(python).parent == Path(sys.executable).parent
    except (ValueError, LookupError, TypeError) as error:
        fail(f"{file} is not a kernel's description ({error}); mend it or remove it")
    if not same_environment or launcher != str(file.with_name(LAUNCHER)):
        fail(f"{file} is another kernel, which runs {python}; choose a name with --name")
    return spec


def install(launcher: str, shim: str, name: str) -> None:
    try:
        import ipykernel.kernelspec
        from jupyter_core.paths import jupyter_data_dir
    except ImportError as error:
        command = shlex.join([sys.executable, "-m", "pip", "install", "ipykernel"])
        fail(f"{sys.executable} cannot run a kernel: {error}\n  help: {command}")

    title = f"Python ({name or environment_name()}, gputrace)"
    name = name.lower() or re.sub(
        f"[^{NAME_CHARACTERS}]", "-", f"gputrace-{environment_name().lower()}"
    )
    if not re.fullmatch(f"[a-z0-9][{NAME_CHARACTERS}]*", name):
        fail(f"{name!r} is not a kernel's name: use letters and digits, with . _ or - between")
    file = Path(jupyter_data_dir(), "kernels", name, "kernel.json").absolute()
    spec = {**ipykernel.kernelspec.get_kernel_dict(), "display_name": title, "env": {}}
    spec.update(existing_spec(file))
    start = [sys.executable, str(file.with_name(LAUNCHER)), f"--preload={shim}"]
    spec["argv"] = [*start, *(spec["argv"][3:] if file.exists() else ["-f", "{connection_file}"])]

    file.parent.mkdir(parents=True, exist_ok=True)
    for target, text in (file.with_name(LAUNCHER), launcher), (file, json.dumps(spec, indent=1)):
        draft = target.with_suffix(".new")
        draft.write_text(text.rstrip() + "\n", encoding="utf-8")
        os.replace(draft, target)
    print(f'Added the kernel "{spec["display_name"]}" in {file}')
    print("Choose it in Jupyter, run your cells, and then run a cell with: !gputrace report")
    print(f"To remove it: jupyter kernelspec remove {name}")


if __name__ == "__main__":
    try:
        install(*sys.argv[1:])
    except OSError as failure:
        fail(f"cannot add the kernel: {failure}")
