"""How gputrace behaves at a terminal, in a pipe, and when a word is mistyped."""

import re
import shlex

import pytest

from support import GPUTRACE
from support.cli import commands, options

COLOUR = re.compile("\x1b\\[[0-9;]*m")


def at_terminal(work, *arguments, columns=60, env=None):
    line = f"stty cols {columns}; {shlex.join(map(str, [GPUTRACE, *arguments]))}"
    return work.run(["script", "-qc", line, "/dev/null"], env).stdout


@pytest.fixture(scope="module")
def broken(module_work):
    """The arguments of a check that finds an error, and a fix that is longer than a line."""
    library = module_work.library("new/libdep.so.1", "int one;")
    runpath = f"-Wl,--enable-new-dtags,-rpath,{library.parent}"
    plugin = module_work.library("plugin.so", "int two;", library, runpath)
    empty = module_work.write("old/libdep.so.1", "")
    env = {"LD_LIBRARY_PATH": f"{empty.parent}:{'/a b' * 20}"}
    return ["check", plugin], env


def test_version(work):
    assert re.fullmatch(r"gputrace \d+\.\d+\.\d+\n", work.gputrace("--version", status=0).stdout)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["reprot"], "did you mean `report`?"),
        (["kernel"], "did you mean `kernels`?"),
        (["RUN"], "did you mean `run`?"),
        (["mem"], "did you mean `memory`?"),
        (["version"], "did you mean `--version`?"),
        (["help", "chekc"], "did you mean `check`?"),
        (["kernels", "--limt=3"], "did you mean `--limit`?"),
        (["explain", "missing-libary"], "did you mean `missing-library`?"),
        (["python", "train.py"], "gputrace run -- "),
        (["x" * 100_000], "gputrace --help"),
        ([""], "gputrace --help"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_mistyped_word(work, arguments, advice):
    assert advice in work.gputrace(*arguments, status=2).stderr


def test_every_option_in_a_help_text_exists(work):
    for command in commands():
        for option in options(command):
            assert "has no option" not in work.gputrace(command, option, "--help").stderr


def test_colour_only_on_a_terminal_that_wants_it(work, broken):
    arguments, env = broken
    coloured = at_terminal(work, *arguments, env=env)
    assert "\x1b[1;31merror[damaged-library]\x1b[0m:" in coloured
    assert at_terminal(work, *arguments, env={**env, "NO_COLOR": ""}) == coloured
    for refusal in ({"NO_COLOR": 1}, {"TERM": "dumb"}):
        assert at_terminal(work, *arguments, env={**env, **refusal}) == COLOUR.sub("", coloured)
    assert "\x1b" not in work.gputrace(*arguments, env=env).stdout
    assert "\x1b" not in at_terminal(work, *arguments, "--json", env=env)


def test_a_report_is_wrapped_but_its_commands_are_not(work, broken):
    arguments, env = broken
    plain = work.gputrace(*arguments, env=env).stdout
    narrow = at_terminal(work, *arguments, env={**env, "NO_COLOR": 1})
    assert narrow.split() == plain.split()
    pasted = {line for line in plain.splitlines() if line.strip().startswith("export ")}
    assert pasted
    too_long = {line for line in narrow.splitlines() if len(line) > 60 and len(line.split()) > 2}
    assert too_long == pasted


def test_the_ncu_command_is_not_wrapped(work, fake_cuda):
    trace = fake_cuda.trace("launch scale").trace
    [kernel] = work.json("why", "scale", trace)["kernels"]
    assert f"  {kernel['ncu']}" in at_terminal(work, "why", "scale", trace).splitlines()


def test_help_fits_and_loses_nothing(work):
    for arguments in [["--help"], ["explain", "gpu-hang"], *(["help", c] for c in commands())]:
        narrow = at_terminal(work, *arguments, columns=80)
        assert narrow.split() == work.gputrace(*arguments).stdout.split()
        assert max(map(len, narrow.splitlines())) <= 80, narrow


@pytest.mark.parametrize("signals", ["", "trap '' PIPE;"])
def test_a_reader_that_has_left_is_no_error(work, signals):
    # The pipe is closed before gputrace starts.
    script = f"mkfifo gone; {signals} {{ : <gone; {GPUTRACE} --help; }} | {{ exec <&-; : >gone; }}"
    assert work.run(["sh", "-c", script], status=0).stderr == ""
