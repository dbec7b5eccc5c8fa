"""The commands and options of gputrace, as its help lists them."""

import functools
import re
import subprocess

from support.build import GPUTRACE


@functools.cache
def help_text(*command):
    return subprocess.check_output([GPUTRACE, *command, "--help"], text=True)


def commands():
    return re.findall(r"^  ([a-z]+)  ", help_text(), re.M)


def options(command):
    """Each long option, and whether it takes a value."""
    rows = re.findall(r"^  (?:-., )?(--[a-z-]+)( \w)?", help_text(command), re.M)
    return {name: bool(value) for name, value in rows}
