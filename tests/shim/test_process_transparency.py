"""Processes start, fork and end the same under the shim, and each image is recorded."""

import os
import platform
import signal

import pytest

from support import SHIM
from twins import DEBUG_SHIM, Twins, named


@pytest.fixture(scope="module", params=[SHIM, DEBUG_SHIM], ids=["optimised", "debug"])
def twins(request, tmp_path_factory):
    return Twins(tmp_path_factory.mktemp("twins"), request.param)


def case(twins, *arguments, **options):
    return twins.same([twins.cases("process", "-Wl,-z,now"), *arguments], **options)


def endings(processes):
    return [(process["ending"], process["code"]) for process in processes]


def test_fork_under_load(twins):
    result = case(twins, "fork", 20)
    assert result.lines == ["20"]
    parent, *children = result.processes
    assert endings(children) == [("exited", 1)] * 20
    for child in children:
        assert child["forked"] and child["parent"] == parent["image"]
        assert named(child["objects"], "path", "libplain.so")


def test_fork_while_another_thread_holds_the_loaders_lists(twins):
    result = case(twins, "fork-while-iterating", timeout=30)
    assert result.lines == ["1"]
    assert named(result.processes[1]["calls"], "name", "libabsent.so")


def test_a_fork_handler_that_waits_for_a_thread_which_uses_the_loader(twins):
    source = """
        #include <dlfcn.h>
        #include <pthread.h>
        static void *work(void *unused) { return dlopen("libc.so.6", RTLD_NOW); }
        static void prepare(void)
        {
            pthread_t thread;
            pthread_create(&thread, 0, work, 0);
            pthread_join(thread, 0);
        }
        __attribute__((constructor)) static void start(void) { pthread_atfork(prepare, 0, 0); }
    """
    pool = twins.library("libpool.so", source)
    assert case(twins, "reap-in-handler", 1, after=pool, timeout=30).lines == ["1"]


def test_a_fork_that_runs_no_handlers(twins):
    parent, child = case(twins, "raw-fork").processes
    assert parent["calls"] == []
    assert named(child["objects"], "path", "libplain.so")


def test_posix_spawn_and_vfork(twins):
    result = case(twins, "spawn", "/bin/false")
    assert result.lines == ["1 1"]
    assert endings(result.processes) == [("exited", 0), ("exited", 1), ("exited", 1)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere there is one version")
@pytest.mark.parametrize("function", ["posix_spawn", "posix_spawnp"])
@pytest.mark.parametrize(("version", "lines"), [("2.2.5", ["ran", "0"]), ("2.15", ["8"])])
def test_each_version_of_posix_spawn_keeps_its_ways(twins, function, version, lines):
    source = f"""
        #include <spawn.h>
        #include <stdio.h>
        #include <sys/wait.h>
        __asm__(".symver {function}, {function}@GLIBC_{version}");
        int main(int argc, char **argv, char **environment) {{
            int error = {function}(NULL, argv[1], NULL, NULL, argv + 1, environment);
            wait(NULL);
            printf("%d\\n", error);
        }}
    """
    script = twins.write("no-shebang", "echo ran")
    script.chmod(0o755)
    assert twins.same([twins.program("spawner", source), script]).lines == lines


def test_a_vfork_child_that_exits_is_not_taken_for_its_parent(twins):
    result = case(twins, "spawn", "/absent")
    assert result.lines == ["2 127"]
    assert endings(result.processes) == [("exited", 0)]
    assert named(result.processes[0]["objects"], "path", "libplain.so")


def test_an_exec_chain_that_changes_directory(twins):
    processes = case(twins, "exec", 3).processes
    assert endings(processes) == [("exec", 0)] * 3 + [("exited", 0)]
    assert [process["arguments"][2] for process in processes] == ["3", "2", "1", "0"]
    assert [process["directory"] for process in processes[:2]] == [str(twins.path), "/"]


def test_a_daemon_that_closes_every_descriptor(twins):
    (process,) = case(twins, "daemon").processes
    assert (twins / "data").read_text() == "mine" * 2
    assert sum(call["api"] == "dlclose" for call in process["calls"]) == 3


def test_exit_from_a_handler_on_a_small_signal_stack(twins):
    result = case(twins, "exit-from-handler", status=signal.SIGTERM)
    assert endings(result.processes) == [("exited", signal.SIGTERM)]


def test_waitpid_in_a_signal_handler(twins):
    assert case(twins, "reap-in-handler", 50).lines == ["50"]


def test_pthread_exit_from_main(twins):
    result = case(twins, "pthread-exit")
    assert (result.lines, endings(result.processes)) == (["loaded"], [("exited", 0)])


def test_the_smallest_thread_stack(twins):
    assert case(twins, "small-stack", os.sysconf("SC_THREAD_STACK_MIN")).lines == ["loaded"]


def test_no_hook_is_a_cancellation_point(twins):
    assert case(twins, "cancel").lines == ["1"]


@pytest.mark.parametrize("way", ["exit", "_exit", "_Exit"])
def test_exit_status(twins, way):
    assert endings(case(twins, "end", way, 300, status=44).processes) == [("exited", 44)]


def test_a_parent_records_the_signal_that_ended_its_child(twins):
    result = case(twins, "spawn", twins / "process", "end", "signal", signal.SIGKILL.value)
    assert endings(result.processes[1:]) == [("signalled", signal.SIGKILL)] * 2


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_shell_scripts(twins, shell):
    script = """
        set -u
        export MINE=1
        trap 'echo trapped' USR1
        kill -USR1 $$
        for word in $(printf '%s\\n' b a | sort); do echo "$word $HOME_MADE"; done
        (cd / && sh -c 'echo "$MINE $PWD"; exit 3'); echo $?
        sleep 0 & wait $!
        exec 3>&1; echo three >&3
        env | grep -vE '^(GPUTRACE_|LD_PRELOAD=)' | sort
        exit 7
    """
    command = [shell, twins.write("script", script)]
    result = twins.same(command, {"HOME_MADE": "kept"}, status=7)
    assert result.lines[:6] == ["trapped", "a kept", "b kept", "1 /", "3", "three"]
    assert endings(result.processes)[0] == ("exited", 7)
    assert named(result.processes, "executable", "/grep")


def test_a_reused_pid(twins, unshare):
    program = twins.cases("process", "-Wl,-z,now")
    result = twins.trace([*unshare, program, "pid-reuse", program, "end", "signal", 9], status=0)
    reused = [p for p in twins.dump(result.trace)["processes"] if p["pid"] == 100]
    assert endings(reused) == [("signalled", 9)] * 2


def test_the_same_pid_on_two_hosts(twins, unshare):
    script = 'for host in a b; do "$@" sh -c "hostname node-$host; exec /bin/false"; done'
    result = twins.trace(["sh", "-c", script, "-", *unshare])
    ends = [p for p in twins.dump(result.trace)["processes"] if p["arguments"] == ["/bin/false"]]
    assert [(p["host"], p["pid"], p["code"]) for p in ends] == [("node-a", 1, 1), ("node-b", 1, 1)]
