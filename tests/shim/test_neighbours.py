"""The shim beside allocators, sanitizers, other hooks, debuggers and other languages' runtimes."""

import os
import re
import shutil
import sys

import pytest

from support import SHIM, conda_prefix
from twins import named, system_library

INTERPOSER = """
    #include <dlfcn.h>
    #include <string.h>
    static const char *stand_in(void) { return "interposed"; }
    void *dlsym(void *handle, const char *name)
    {
        void *(*next)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
        return strcmp(name, "who") == 0 ? stand_in : next(handle, name);
    }
"""
NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"}  # it needs ptrace, which containers deny


def require(tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")


def plain_was_recorded(result):
    return any(o["soname"] == "libplain.so" for p in result.processes for o in p["objects"])


@pytest.fixture(params=["before", "after"])
def place(request):
    return request.param


@pytest.mark.parametrize("name", ["jemalloc", "conda-jemalloc", "tcmalloc"])
def test_allocators(twins, name, place):
    allocator = {
        "jemalloc": lambda: system_library("libjemalloc.so.2"),
        "conda-jemalloc": lambda: conda_prefix("jemalloc=5.3") / "lib" / "libjemalloc.so.2",
        "tcmalloc": lambda: system_library("libtcmalloc_minimal.so.4"),
    }[name]()
    assert allocator.exists()
    for command in (
        [twins.cases("loader"), "cycles", 8, 10],
        [twins.cases("process"), "fork", 3],
        [sys.executable, "-c", "import ctypes; ctypes.CDLL('./own/libplain.so')"],
    ):
        assert plain_was_recorded(twins.same(command, **{place: allocator}))


def test_address_sanitizer_preloaded(twins, place):
    runtime = twins.run(["gcc", "-print-file-name=libasan.so"]).stdout.strip()
    command = [twins.cases("loader"), "open", "-", "./own/libplain.so"]
    result = twins.same(command, NO_LEAK_CHECK, **{place: runtime})
    assert result.lines == ["plain"] and plain_was_recorded(result)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_built_with_a_sanitizer(twins, sanitizer, fixed_addresses):
    program = twins.cases("loader", f"-fsanitize={sanitizer}", name=sanitizer)
    env = {**NO_LEAK_CHECK, "LD_LIBRARY_PATH": "own"}  # their hook on dlopen hides the RUNPATH
    result = twins.trace([*fixed_addresses, program, "bystander", 200], env)
    assert (result.stderr, result.returncode, result.stdout) == ("", 0, "done\n")
    assert len(twins.dump(result.trace)["processes"][-1]["calls"]) == 200 * 3


def test_another_hook_on_dlsym(twins, place):
    interposer = twins.library("libinterposer.so", INTERPOSER)
    result = twins.same([twins.cases("loader"), "open", "-", "libplain.so"], **{place: interposer})
    assert result.lines == ["interposed"] and plain_was_recorded(result)


def test_the_shim_named_twice(twins):
    result = twins.trace([twins.cases("loader"), "open", "-", "libplain.so"], {"LD_PRELOAD": SHIM})
    assert result.stdout == "plain\n"
    assert len(twins.dump(result.trace)["processes"]) == 1


def test_valgrind_finds_nothing(twins):
    command = ["valgrind", "-q", "--error-exitcode=9", twins.cases("loader"), "swallow"]
    result = twins.trace(command, status=0)
    assert result.stderr == ""
    assert named(twins.dump(result.trace)["processes"][-1]["calls"], "name", "libswallowed-last.so")


@pytest.mark.parametrize("name", ["libstop.so", "./own/libstop.so"])
def test_gdb_unwinds_from_a_constructor_to_main(twins, name):
    source = "__attribute__((constructor)) static void stop(void) { __builtin_trap(); }"
    twins.library("own/libstop.so", source)
    commands = ["-nx", "-batch", "-iex", "set auto-load off", "-ex", "run", "-ex", "backtrace"]
    result = twins.trace(["gdb", *commands, "--args", twins.cases("loader"), "open", "-", name])
    if "ptrace" in result.stderr:
        pytest.skip("ptrace is not allowed here")
    assert re.search(r"in stop .* in open_each .* in main ", result.stdout, re.S), result.stdout
    debugged = named(twins.dump(result.trace)["processes"], "executable", "/loader")
    assert named(debugged["calls"], "name", name)["outcome"] == "unknown"


def test_go(twins):
    require("go")
    source = """
        package main

        // #include <dlfcn.h>
        import "C"
        import ("fmt"; "os/exec")

        func main() {
            done := make(chan bool)
            for range [8]int{} {
                go func() { done <- C.dlopen(C.CString("./own/libplain.so"), C.RTLD_NOW) != nil }()
            }
            for range [8]int{} { fmt.Println(<-done) }
            fmt.Println(exec.Command("/bin/false").Run())
        }
    """
    build = ["go", "build", "-o", "in-go", twins.write("main.go", source)]
    twins.run(build, {**os.environ, "CC": "gcc", "CGO_ENABLED": 1}, status=0, timeout=600)
    result = twins.same([twins / "in-go"])
    assert result.lines == ["true"] * 8 + ["exit status 1"] and plain_was_recorded(result)


def test_rust(twins):
    require("rustc")
    source = """
        extern "C" { fn dlopen(name: *const u8, flags: i32) -> usize; }
        fn main() {
            let open = || unsafe { dlopen(b"./own/libplain.so\\0".as_ptr(), 2) != 0 };
            println!("{:?}", std::thread::spawn(open).join());
            println!("{:?}", std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(1))));
            println!("{:?}", std::process::Command::new("/bin/false").status());
        }
    """
    twins.run(["rustc", "-o", "in-rust", twins.write("main.rs", source)], os.environ, status=0)
    assert plain_was_recorded(twins.same([twins / "in-rust"]))


def test_java(twins):
    require("javac")
    source = """
        public class Main {
            public static void main(String[] arguments) throws Exception {
                System.load(arguments[0]);
                System.out.println(new ProcessBuilder("/bin/false").start().waitFor());
                try { System.out.println(((String) null).length()); }
                catch (NullPointerException error) { System.out.println("caught"); }
            }
        }
    """
    twins.run(["javac", twins.write("Main.java", source)], status=0)
    # How many threads the JVM has left at exit differs from run to run.
    result = twins.same(["java", "Main", twins / "own/libplain.so"], {"CENSUS": None})
    assert result.lines == ["1", "caught"] and plain_was_recorded(result)


def test_node(twins):
    require("node")
    script = """
        try { process.dlopen({exports: {}}, "./own/libplain.so") }
        catch (error) { console.log(error.code) }
        console.log(require("child_process").spawnSync("/bin/false").status)
    """
    result = twins.same(["node", "-e", script])
    assert result.lines == ["ERR_DLOPEN_FAILED", "1"] and plain_was_recorded(result)
