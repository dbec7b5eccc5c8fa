"""Marks a stack inside each kind of frame, and at lines that need each form of line table."""

import asyncio
import gc
import os
import sys
import threading

from marks import mark


class Built:
    mark("class body")

    def __init__(self, name):
        if name:
            mark(name)

    @property
    def value(self):
        return mark("property")

    def __del__(self):
        if self is not None and vars(self):
            mark("finaliser")


def generator():
    yield mark("generator")
    yield from (mark("generator expression") for _ in range(2))


async def coroutine():
    await asyncio.sleep(0)
    mark("coroutine")


def handler():
    try:
        raise ValueError
    except ValueError:
        mark("handler")
    finally:
        mark("finally")


def recurse(depth):
    return recurse(depth - 1) if depth else mark("recursion")


def run(source, file):
    exec(compile(source, file, "exec"), {"mark": mark})


mark("module")
list(generator())
asyncio.run(coroutine())
handler()
recurse(300)
sorted([1], key=lambda _: mark("called from C"))
[mark("comprehension") for _ in range(2)]
max(
    str(mark("first argument")),
    str(mark("second argument")),
)

# Hot code is specialised, and calls __init__ through a frame that tracebacks leave out.
for turn in range(3000):
    built = Built("hot __init__" if turn % 1000 == 999 else None)
assert built.value is None
built.doomed = built
del built
gc.collect()

thread = threading.Thread(target=lambda: [handler(), mark("thread")])
thread.start()
thread.join()

run("\n" * 5000 + "mark('far down')", "<far>")
run("mark(" + "\n" * 700 + "'back up')", "<back>")
run("x = 1;" * 400 + "mark('long line')\nmark('after it')", "<long>")
run("def größe(): mark('latin-1')\ngröße()", "/données/é.py")
run("def 训练(): mark('two bytes')\n训练()", "/模型.py")
run("def 𠀀(): mark('four bytes')\n𠀀()", "/🔥 and\na newline.py")
run("mark('undecodable')", os.fsdecode(b"/caf\xe9.py"))
run("mark('subclass')", type("Name", (str,), {})("/not compact.py"))
run("mark('no such file')", "generated/code.py")

sys.setprofile(lambda *_: None)
sys.settrace(lambda *_: None)
handler()
sys.settrace(None)
sys.setprofile(None)

os.chdir("/")
mark("after chdir")
