"""Backward passes on engine.c. Arguments: that library, its threads' name, and a scenario."""

import contextlib
import ctypes
import sys
import threading

from marks import expect, mark, stack_from

engine = ctypes.CDLL(sys.argv[1])
THREAD_NAME = sys.argv[2].encode()
engine.engine_start(THREAD_NAME)
Node = ctypes.CFUNCTYPE(None, ctypes.c_char_p)
ENTRY_POINT = ("/site-packages/torch/autograd/graph.py", "_engine_run_backward", 1)
torch = {}
exec(compile("def _engine_run_backward(run, *a): run(*a)", ENTRY_POINT[0], "exec"), torch)
enter = torch["_engine_run_backward"]


def backward(node, name, device=0):
    """Leaves the waiting thread's stack in `waiting`, where the node can see it too."""
    path, run = b"/absent/" + name.encode(), engine.engine_run
    _ = waiting.append([ENTRY_POINT, *stack_from(sys._getframe())]), enter(run, device, node, path)
    return waiting.pop()


def plain(name):
    expect(name, backward(engine.node_record, name))


def in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    return thread


def start_proxies(_):
    engine.node_start_proxy(b"/absent/proxy")
    expect("proxy", [])
    in_thread(mark, "Python proxy").join()


def checkpoint(_):
    # The other device's thread must not take this one for the caller.
    mark("recompute", waiting[0])
    backward(engine.node_record, "other device", device=1)
    expect("other device", waiting[0])


def busy_caller():
    def cpu_hook():
        engine.engine_run(0, engine.node_record, b"/absent/busy caller")

    stack, _ = stack_from(sys._getframe()), enter(cpu_hook)
    expect("busy caller", [ENTRY_POINT, *stack])


def two_callers():
    with contextlib.closing(Parked()):
        backward(engine.node_record, "two callers")
    expect("two callers", [])


class Parked:
    """A thread that stays inside a backward pass of its own."""

    def __init__(self):
        arrived, self.leave = threading.Event(), threading.Lock()
        self.leave.acquire()
        node = Node(lambda _: arrived.set() or self.leave.acquire())
        self.thread = in_thread(enter, engine.engine_run, 1, node, b"")
        arrived.wait()

    def close(self):
        self.leave.release()
        self.thread.join()


def first_passes():
    plain("first")
    plain("second")
    in_thread(plain, "from a thread").join()
    backward(Node(lambda _: mark("hook", waiting[0])), "")


def attribution():
    first_passes()
    backward(Node(start_proxies), "")
    backward(Node(checkpoint), "")
    busy_caller()
    two_callers()
    engine.engine_run(0, engine.node_record, b"/absent/no caller")
    expect("no caller", [])


def churn():
    """No thread waits, so each search reads the frames of threads that run on, and end."""

    def dive(depth):
        names = {}
        exec("def step(dive, depth): dive(depth)", names)
        return depth and names["step"](dive, depth - 1)

    def keep_diving():
        while not done:
            in_thread(dive, 200).join()

    done = False
    threads = [in_thread(keep_diving) for _ in range(3)]
    sys.setswitchinterval(1e-4)
    for _ in range(300):
        engine.engine_run(0, engine.node_record, b"/absent/churn")
        expect("churn", [])
    plain("amid churn")
    done = True
    for thread in threads:
        thread.join()


waiting = []
globals()[sys.argv[3]]()
