"""A report says first how the run ended, and gives an all-clear only with full coverage."""

import os
import sys

import pytest

from support import ROOT
from support.fake_cuda import CLIENT, PYTHON_PRELUDE

RECORDINGS = ROOT / "tests/analysis/recordings"
ALL_CLEAR = ["No problems found", "nothing was lost"]


def report_on(work, trace):
    """The JSON, once its verdict has been seen at the top of the text and in the page."""
    report = work.json("report", trace)
    text = work.gputrace("report", trace).stdout
    assert text.splitlines()[0] == report["verdict"]
    assert report["verdict"] in work.gputrace("report", "--html=-", trace).stdout
    return {**report, "text": text}


def run(work, *command):
    work.gputrace("run", "-o", "trace", "--", *command)
    return report_on(work, "trace")


def assert_no_all_clear(report, *words):
    assert not [claim for claim in ALL_CLEAR if claim in report["text"]]
    assert not report["health"]["complete"]
    assert all(word in " ".join(report["health"]["notes"]) for word in words)


@pytest.mark.parametrize(
    ("code", "state", "words"),
    [
        ("raise SystemExit(3)", "failed", "failed with exit status 3, and gputrace found no cause"),
        ("{}['key']", "failed", "uncaught KeyError"),
        ("import ctypes; ctypes.string_at(0)", "crashed", "crashed with SIGSEGV"),
        ("import os; os.abort()", "crashed", "crashed with SIGABRT"),
        ("import os; os.kill(os.getpid(), 15)", "killed", "was killed by SIGTERM"),
        ("bytearray(1 << 60)", "out-of-memory", "ran out of memory"),
    ],
)
def test_a_bad_end_comes_first(work, code, state, words):
    report = run(work, sys.executable, "-c", code)
    assert report["outcome"]["state"] == state
    assert words in report["verdict"] and "No problems" not in report["text"]


def test_a_healthy_pipeline_gets_the_all_clear(work):
    code = "import ctypes.util, os; os.system('true'); ctypes.util.find_library('c')"
    script = f'yes | head -1; grep -q x /dev/null; ./absent; {sys.executable} -c "{code}"'
    report = run(work, "sh", "-c", script)
    assert report["outcome"]["state"] == "succeeded" and report["health"]["complete"]
    assert all(claim in report["text"] for claim in ALL_CLEAR)


def test_a_crash_that_a_script_ignores(work):
    report = run(work, "sh", "-c", "sh -c 'kill -SEGV $$'; true")
    assert report["verdict"].startswith("The command exited with 0, but one of its processes")


@pytest.mark.parametrize(
    ("script", "state"),
    [
        (f"{sys.executable} fails.py | cat", "failed"),
        (f"timeout 0.5 {CLIENT} 'launch a; wait; sleep 99999' | cat", "killed"),
        (f"{CLIENT} 'launch a; end kill'; true", "killed"),
        (f"{sys.executable} -c 'import absent' || /bin/true", "succeeded"),
        ("sleep 99 & sleep 0.2; kill $!; ldd /bin/true", "succeeded"),
    ],
    ids=["exception", "time limit", "kill", "probe", "helper"],
)
def test_a_child_whose_status_is_ignored(work, fake_cuda, script, state):
    work.write("fails.py", "1 / 0")
    work.gputrace("run", "-o", "trace", "sh", "-c", script, env=fake_cuda.env(), status=0)
    report = report_on(work, "trace")
    assert report["outcome"]["state"] == state
    assert ("No problems found" in report["verdict"]) == (state == "succeeded")


def test_an_end_that_nobody_saw(work):
    report = report_on(work, work.trace(["sh", "-c", "kill -KILL $$"]).trace)
    assert report["outcome"]["state"] == "unknown" and "end was not seen" in report["verdict"]


@pytest.mark.parametrize(
    ("name", "state"), [("hung_kernel", "hung"), ("out_of_memory", "out-of-memory")]
)
def test_a_bad_end_on_a_real_gpu(work, name, state):
    work.run(["sh", "-c", 'xz -dc "$0" >trace', RECORDINGS / f"{name}.xz"], status=0)
    assert report_on(work, "trace")["outcome"]["state"] == state


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(['/bin/echo'], env={})",
        "os.waitpid(os.posix_spawn('/bin/echo', ['echo'], {}), 0)",
        "os.execve('/bin/echo', ['echo'], {})",
        "os.system('env -i /bin/echo')",
        "del os.environ['LD_PRELOAD']; os.system('/bin/echo')",
    ],
)
def test_a_child_with_a_cleared_environment_is_named(work, start):
    report = run(work, sys.executable, "-c", f"import os, subprocess; {start}")
    assert_no_all_clear(report, "no LD_PRELOAD", "/sh" if "del" in start else "/echo")


def test_an_untraced_child_of_a_killed_parent_is_named(work):
    code = "import os, subprocess; subprocess.Popen(['/bin/echo'], env={}); os.kill(os.getpid(), 9)"
    assert_no_all_clear(run(work, sys.executable, "-c", code), "echo")


def test_a_static_child_is_named(work):
    static = work.program("static", "int main(void) { return 0; }", "-static")
    assert_no_all_clear(run(work, "sh", "-c", f"{static}; true"), str(static), "static")


def test_ubuntus_ldconfig_leaves_no_gap(work):
    static = work.program("ldconfig.real", "int main(void) { return 0; }", "-static")
    assert run(work, "sh", "-c", f"{static}; true")["health"]["complete"]


def test_probes_that_share_a_line_count_as_one_note(work):
    code = """if True:
        import contextlib, ctypes
        for name in "abc":
            with contextlib.suppress(OSError): ctypes.CDLL(f"lib{name}-absent.so")"""
    report = run(work, sys.executable, "-c", code)
    assert (len(report["findings"]), report["text"].count("note[")) == (3, 1)
    assert report["verdict"] == "No problems found; 1 note."


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_child_of_another_user_is_named(work):
    code = "import subprocess; subprocess.run(['/bin/echo'], user=65534)"
    assert_no_all_clear(run(work, sys.executable, "-c", code), "/echo", "another user")


@pytest.mark.parametrize("pattern", ["*.events", "*.journal"])
def test_missing_files_are_named(work, fake_cuda, pattern):
    trace = fake_cuda.trace("launch scale; wait; fork { launch shift }").trace
    min(trace.glob(pattern)).unlink()
    assert_no_all_clear(report_on(work, trace))


def test_a_crash_that_left_no_stack_is_still_an_error(work):
    code = "import ctypes, signal; signal.pthread_sigmask(0, [11]); ctypes.string_at(0)"
    report = run(work, sys.executable, "-c", code)
    [finding] = report["findings"]
    assert (finding["code"], finding["severity"]) == ("crash", "error")
    assert "left no stack" in finding["headline"]
    work.gputrace("report", "trace", status=1)


@pytest.mark.parametrize(
    ("code", "is_told"),
    [
        ("import ctypes\ntry: ctypes.CDLL('/absent/libcuda.so.1')\nexcept OSError: pass", True),
        (f"{PYTHON_PRELUDE}\ncuda(b'wait')", True),
        (f"{PYTHON_PRELUDE}\ncuda(b'launch a; wait')", False),
        ("pass", False),
    ],
    ids=["no-driver", "no-kernel", "kernel", "no-interest"],
)
def test_a_program_that_looked_for_the_gpu_and_ran_nothing_there(work, fake_cuda, code, is_told):
    trace = work.trace([sys.executable, "-c", code], fake_cuda.env(), status=0).trace
    assert ("No kernel ran on a GPU" in report_on(work, trace)["verdict"]) == is_told
    assert "No kernel ran" not in work.gputrace("report", "--rank=1", trace).stdout


def test_a_child_that_was_not_traced_may_abort(work):
    work.program("aborts", "#include <stdlib.h>\nint main() { abort(); }")
    assert run(work, "sh", "-c", "env -i ./aborts; true")["findings"] == []
