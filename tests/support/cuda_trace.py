"""The CUDA facts of a trace as the shim recorded them, before the analyzer draws conclusions.

    [image] = cuda_images(trace)
    assert [image.string(event.function) for event in image.events("LAUNCH")] == ["cuLaunchKernel"]

Constants (FORMAT.MEMORY_POOL) and the names of events' fields are read from the headers in format/.
"""

import json
import re
import subprocess
import time
from collections import Counter
from types import SimpleNamespace

from support.build import BUILD, ROOT
from support.workspace import TIMEOUT_SECONDS

PRINT_EVENTS = BUILD / "tests" / "cuda" / "print_events"
HEADERS = "".join((ROOT / "format" / name).read_text() for name in ["events.h", "records.h"])
CONSTANTS = re.findall(r"^(?:#define| +) ([A-Z_]+) (?:= )?(\d+)\b(?! <<)", HEADERS, re.M)
FORMAT = SimpleNamespace(**{name: int(value) for name, value in CONSTANTS})
# The kinds whose struct does not bear their name.
STRUCTS = {
    **dict.fromkeys(["COPY_CALL", "MEMSET_CALL"], "transfer_call"),
    **dict.fromkeys(["ALLOCATION", "FREE"], "memory"),
    **dict.fromkeys(["WAIT", "STREAM_WAIT", "STREAM_MARK"], "sync"),
    **dict.fromkeys(["COPY", "MEMSET"], "transfer"),
    "BLOCKING": "call",
}


def fields_of(struct):
    """Each field's name, and its length if it is an array, with inner structs flattened."""
    body = re.search(rf"^struct event_{struct} {{(.*?)^}};", HEADERS, re.M | re.S)[1]
    fields = []
    for inner, name, length in re.findall(r"(?:event_(\w+)|uint64_t) (\w+)(?:\[(\d)\])?;", body):
        fields += fields_of(inner) if inner else [(name, int(length or 0))]
    return fields


def named(row, fields):
    values = iter(row)
    return SimpleNamespace(
        **{
            name: [next(values, 0) for _ in range(length)] if length else next(values, 0)
            for name, length in fields
        }
    )


class Image(SimpleNamespace):
    """A process image: the keys that tests/cuda/print_events.c prints, and its events."""

    def events(self, kind):
        fields = fields_of(STRUCTS.get(kind, kind.lower()))
        number = getattr(FORMAT, f"EVENT_{kind}")
        return [named(row[1:], fields) for row in self.rows if row[0] == number]

    def string(self, number):
        return self.strings[number - 1] if number else None

    def launched(self):
        """How often the host launched each kernel, by mangled name, captures included."""
        return Counter(self.kernels[event.kernel - 1]["name"] for event in self.events("LAUNCH"))

    def timed(self):
        """How often CUPTI saw each kernel run."""
        return Counter(self.string(event.name) for event in self.events("KERNEL"))

    def timing_states(self):
        return [change["state"] for change in self.timing]


def cuda_images(trace):
    """The images that called the driver, oldest first. The trace must be undamaged."""
    printed = subprocess.run([PRINT_EVENTS, trace], capture_output=True, check=False)
    assert printed.returncode == 0, printed.stderr
    images = []
    for item in map(json.loads, printed.stdout.splitlines()):
        if isinstance(item, dict):
            images.append(Image(**item, rows=[]))
        else:
            images[-1].rows.append(item)
    return [image for image in images if image.rows or image.driver]


def wait_for_image(trace, condition):
    """The first image of a growing trace that meets the condition, or None if none ever does."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        if image := next(filter(condition, cuda_images(trace)), None):
            return image
        time.sleep(0.05)
    return None
