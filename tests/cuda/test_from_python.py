"""From a line of Python, through the shim, to the table of kernels."""

import sys

from support.cuda_trace import cuda_images
from support.fake_cuda import PYTHON_PRELUDE

SCRIPT = f"""{PYTHON_PRELUDE}
def direct(): cuda(b"launch a 100")
exec("def inner(): cuda(b'launch b 200')\\ndef generated(): inner()")
cuda(b"stream 1; capture {{ launch c 300 }}")
for _ in range(3):
    direct()
    generated()
    cuda(b"replay; wait")
"""


def sites(work, fake_cuda, *arguments):
    trace = work.trace([sys.executable, *arguments], fake_cuda.env(), status=0).trace
    return {
        kernel["name"]: [(site["file"], site["line"], site["count"]) for site in kernel["sites"]]
        for kernel in work.json("kernels", trace)["kernels"]
    }


def test_code_from_exec_counts_for_its_caller_and_a_replay_for_its_capture(work, fake_cuda):
    file = str(work.write("main.py", SCRIPT))
    expected = {"a": [(file, 2, 3)], "b": [(file, 7, 3)], "c": [(file, 4, 3)]}
    assert sites(work, fake_cuda, file) == expected


def test_the_code_of_python_dash_c_is_the_users(work, fake_cuda):
    assert sites(work, fake_cuda, "-c", SCRIPT)["a"] == [("<string>", 2, 3)]


def test_copies_waits_and_allocations_have_the_stack_that_a_launch_has(work, fake_cuda):
    line = 'cuda(b"launch a; copy within; memset; wait; alloc managed { }")'
    command = [sys.executable, "-c", f"{PYTHON_PRELUDE}\n{line}\n{line}"]
    [image] = cuda_images(work.trace(command, fake_cuda.env(), status=0).trace)
    first, second = (event.python_frame for event in image.events("LAUNCH"))
    assert 0 != first != second != 0
    for kind in "COPY_CALL", "MEMSET_CALL", "WAIT", "ALLOCATION", "FREE":
        assert [event.python_frame for event in image.events(kind)] == [first, second], kind
