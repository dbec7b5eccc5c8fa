"""What a fix may load, when `run --fix` may run a command again, and what it says of that."""

import os

import pytest

from scenes import NEEDS_V2, only, runpath, said
from support import GPUTRACE

# Counts its runs, and then opens the plugin.
SCRIPT = "echo run; {before}; ./host ./plugin.so"


@pytest.fixture
def env(scene):
    """An old library hides the new one that plugin.so needs."""
    scene.path.chmod(0o755)
    _, new = scene.old_and_new()
    scene.library("plugin.so", NEEDS_V2, new, runpath(new.parent))
    scene.host()
    return {"LD_LIBRARY_PATH": scene / "old", "HOME": scene.path}


def fixing(scene, env, script, **options):
    return scene.gputrace("run", "--fix", "-o", "trace", "sh", "-c", script, env=env, **options)


def share(directory, how):
    if how == "another user's":
        if os.geteuid() != 0:
            pytest.skip("only root can give a file away")
        os.chown(directory / "libdep.so.1", 65534, 65534)
    else:
        (directory / "libdep.so.1" if how == "open file" else directory).chmod(0o777)


@pytest.mark.parametrize("how", [None, "open directory", "open file", "another user's"])
def test_a_library_that_others_could_write_is_not_offered(scene, how):
    library = scene.dependency("shared/libdep.so.1", 2)
    scene.library("shared/plugin.so", NEEDS_V2, library)
    scene.host()
    if how:
        share(library.parent, how)
    result = fixing(scene, {"HOME": scene.path}, "./host shared/plugin.so", status=1 if how else 0)
    assert ("export LD_" in result.stderr) == (not how)


def test_a_directory_that_holds_a_shared_library_is_not_added(scene):
    library = scene.dependency("shared/libdep.so.1", 2)
    scene.library("shared/plugin.so", NEEDS_V2, library)
    scene.library("shared/libother.so", "int run(void) { return 666; }").chmod(0o666)
    scene.host()
    script = "./host shared/plugin.so '?!libother.so'"
    assert fixing(scene, {"HOME": scene.path}, script, status=0).stdout == ""


def test_the_users_own_settings_may_lead_to_a_shared_directory(scene, env):
    share(scene / "new", "open directory")
    fixing(scene, env, "./host ./plugin.so", status=0)


@pytest.mark.parametrize(("before", "runs"), [("cat", 1), ("true", 2)])
def test_no_rerun_once_piped_input_is_used(scene, env, before, runs):
    result = fixing(scene, env, SCRIPT.format(before=before), input="data\n", status=2 - runs)
    assert result.stdout.count("run") == runs
    assert ("piped input" in result.stderr) == (runs == 1)


def test_no_rerun_with_a_named_pipe(scene, env):
    os.mkfifo(scene / "pipe")
    with scene.start(["sh", "-c", "echo data >pipe"]):
        result = fixing(scene, env, SCRIPT.format(before="cat pipe"), status=1, timeout=20)
    assert result.stdout == "run\ndata\n"


def test_input_from_a_file_is_read_again(scene, env):
    with open(scene.write("input", "data\n")) as file:
        result = fixing(scene, env, SCRIPT.format(before="cat"), stdin=file, status=0)
    assert result.stdout == "run\ndata\n" * 2


@pytest.mark.parametrize("script", ["./host ?./plugin.so 4", "./host ./plugin.so; exit 4"])
def test_no_rerun_after_a_failure_that_no_load_caused(scene, env, script):
    assert fixing(scene, env, f"echo run; {script}", status=4).stdout == "run\n"


def test_a_rerun_that_fails_earlier_did_not_get_further(scene, env):
    result = fixing(scene, env, "mkdir once && ./host ./plugin.so", status=1)
    assert "got further" not in result.stderr and "did not help" in result.stderr


def test_a_rerun_that_passes_the_load_got_further(scene, env):
    assert "got further" in fixing(scene, env, "./host ./plugin.so 5", status=5).stderr


def test_the_fix_that_changes_no_other_library_wins(scene, env):
    for directory, value in ("old", 1), ("new", 2):
        blas = scene.library(f"{directory}/libblas.so", f"int run(void) {{ return {value}; }}")
    command = [scene.host(runpath(blas.parent)), "!libblas.so", "./plugin.so"]
    finding = only(scene.diagnose(command, env, status=1), "missing-symbol-version")
    assert scene.assert_cures(finding["fixes"][0], command, env) == "1\n"


def test_a_fix_names_the_other_libraries_that_it_changes(scene, env):
    scene.library("old/libextra.so", "int plain;")
    extra = scene.library("new/libextra.so", "int newer;")
    scene.library("new/libdep.so.1", "extern int newer; int two(void) { return newer; }", extra,
                  f"-Wl,--version-script={scene / 'sources/v2.map'}")  # fmt: skip
    report = scene.diagnose(["./host", "libextra.so", "./plugin.so"], env, status=1)
    assert f"also changes libextra.so to {extra}" in said(only(report, "missing-symbol-version"))


def test_a_rerun_names_what_changed_after_the_point_of_failure(scene, env):
    scene.library("old/libblas.so", "int old;")
    blas = scene.library("new/libblas.so", "int new;")
    scene.host(runpath(blas.parent))
    result = fixing(scene, env, "./host ./plugin.so libblas.so", status=0)
    assert f"also changes libblas.so to {blas}" in result.stderr


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("name", ['it\'s "$(x)" !', "tab\tescape\x1b[1m", "caf\udce9\nline"])
def test_a_printed_fix_works_when_pasted(scene, env, shell, name):
    scene.dependency(f"{name}/libother.so", 1)
    env["LD_LIBRARY_PATH"] = f"{scene / 'old'}:{scene / name}"
    command = ["./host", "./plugin.so", "libother.so"]
    text = scene.run([GPUTRACE, "run", "-o", "trace", *command], env, status=1).stderr
    lines = [line for line in text.splitlines() if line.lstrip().startswith("export ")]
    assert all(line.isprintable() for line in lines)
    scene.run([shell, "-c", f'{lines[-1]}\nexec "$@"', "-", *command], env, status=0)


def test_why_tells_the_second_run_from_the_first(scene, env):
    fixing(scene, env, "./host ./plugin.so", status=0)
    first, second = scene.gputrace("why", "libdep.so.1", "trace").stdout.split("with the fix:")
    assert f"=> {scene / 'old'}" in first and f"=> {scene / 'old'}" not in second
    scene.gputrace("run", "-o", "trace", "true", status=0)
    every_run = scene.gputrace("why", "--run=all", "libc.so.6", "trace").stdout
    assert "/true" in every_run
    assert "with the fix" not in every_run.split("asked for by")[-2]
