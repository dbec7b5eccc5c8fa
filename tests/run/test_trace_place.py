"""The job starts and its status stands, wherever its trace can or cannot go."""

import os
import shutil
import signal
import time

import pytest

from support import GPUTRACE, SHIM


@pytest.fixture
def home(work):
    (work / "home").mkdir()
    (work / "here").mkdir()
    return {"HOME": work / "home"}


def test_an_empty_directory_stays_empty_until_the_job_has_ended(work, home):
    result = work.gputrace("run", "ls", "-A", env=home, cwd="here", status=0)
    assert result.stdout == ""
    assert work.json("libs", env=home, cwd="here")["processes"][0]["command"] == ["ls", "-A"]


def test_top_follows_a_trace_that_moves_at_the_end(work, home):
    metrics = work / "job.prom"
    follow = [GPUTRACE, "top", "--interval=0.5s", "--prometheus", metrics]
    with (
        work.start([GPUTRACE, "run", "cat"], home, "here") as job,
        work.start(follow, home, "here") as top,
    ):
        while not metrics.exists():
            assert top.poll() is None
            time.sleep(0.01)
        top.send_signal(signal.SIGSTOP)
        job.communicate("")
        top.send_signal(signal.SIGCONT)
        assert (top.communicate()[1], top.returncode) == ("", 0)


@pytest.mark.parametrize("prefix", [[GPUTRACE, "run"], ["env", f"LD_PRELOAD={SHIM}"]])
def test_a_reader_finds_the_trace_of_a_read_only_directory(work, home, unshare, prefix):
    script = 'mount -t tmpfs -o ro none here; cd here; exec "$@"'
    work.run([*unshare, "sh", "-c", script, "-", *prefix, "sh", "-c", "exit 3"], home, status=3)
    assert work.json("report", env=home, cwd="here")["outcome"]["exit_status"] == 3


@pytest.mark.parametrize(
    "script", ['rm -r "$GPUTRACE_DIR"', 'for f in "$GPUTRACE_DIR"/*; do echo x >"$f"; done']
)
def test_the_status_stands_when_the_trace_is_lost(work, script):
    work.gputrace("run", "-o", "trace", "sh", "-c", f"{script}; exit 7", status=7)


def test_the_job_runs_when_the_named_directory_cannot_be_made(work):
    work.write("file", "mine")
    result = work.gputrace("run", "-o", "file/trace", "sh", "-c", "exit 7", status=7)
    assert "Not a directory" in result.stderr and "instead" in result.stderr


def test_the_job_runs_without_the_shim(work):
    result = work.run([shutil.copy(GPUTRACE, work.path), "run", "sh", "-c", "exit 7"], status=7)
    assert "runs untraced" in result.stderr


def test_the_status_stands_when_nobody_reads_the_report(work):
    reader, writer = os.pipe()
    os.close(reader)
    work.gputrace("run", "-o", "trace", "sh", "-c", "exit 7", stderr=writer, status=7)
    os.close(writer)


@pytest.mark.parametrize("is_new", [True, False])
def test_git_sees_the_users_files_and_not_the_trace(work, is_new):
    work.run(["git", "init", "-q"], status=0)
    if not is_new:
        work.write("out/notes.txt", "mine")
    work.gputrace("run", "-o", "out", "sh", "-c", "echo 1 >out/result.txt", status=0)
    listed = work.run(["git", "ls-files", "-o", "--exclude-standard"], status=0).stdout.split()
    assert listed == ["out/.gitignore", "out/notes.txt"] * (not is_new) + ["out/result.txt"]
