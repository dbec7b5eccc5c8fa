"""`diff`: change against noise, and the cause of a change."""

import random

import pytest

from support.synthetic import MS, US, Trace


def record(
    trace,
    gemm_ns=10 * MS,
    blas="/env/libcublas.so.13",
    build="1",
    steps=40,
    pause_ns=0,
    relu_ns=2 * MS,
    **options,
):
    jitter = random.Random(trace.path.name)
    with trace.process(**options) as program:
        program.library("/env/libz.so.1")
        for _ in range(steps):
            duration = int(gemm_ns * jitter.uniform(0.97, 1.03))
            program.at(1).launch("gemm", duration, library=blas, build=build)
            program.at(2).launch("relu", relu_ns, library="/env/libops.so")
            program.wait()
            program.host(pause_ns)


def test_two_runs_of_one_program_do_not_differ(work, trace, other):
    record(trace, env={"GPUTRACE_DIR": "a", "LD_PRELOAD": "/a/libgputrace.so"})
    record(other, steps=70, env={"GPUTRACE_DIR": "b", "LD_PRELOAD": "/b/libgputrace.so"})
    assert not work.json("diff", trace.path, other.path)["changed"]
    result = work.gputrace("diff", "--fail-above=0%", trace.path, other.path, status=0)
    assert "Nothing changed." in result.stdout


def test_a_swapped_library_is_named_with_its_kernel_and_variable(work, trace, other):
    record(trace)
    record(other, 13 * MS, "/old/libcublas.so.13", "2", env={"LD_LIBRARY_PATH": "/old"})
    diff = work.json("diff", trace.path, other.path)
    assert diff["time"]["change"] == pytest.approx(0.25, abs=0.02)
    assert [kernel["short_name"] for kernel in diff["kernels"]] == ["gemm"]
    (library,) = diff["libraries"]
    assert (library["after"]["path"], library["changed_kernel"]) == ("/old/libcublas.so.13", "gemm")
    assert diff["settings"] == [
        {"kind": "variable", "name": "LD_LIBRARY_PATH", "before": None, "after": "/old"}
    ]
    text = work.gputrace("diff", trace.path, other.path, status=0).stdout
    assert "libcublas.so.13 changed, and so did the time of its kernel gemm" in text


def test_a_library_is_not_blamed_for_a_change_that_lies_elsewhere(work, trace, other):
    record(trace)
    record(other, 11 * MS, build="2", pause_ns=20 * MS)
    assert "libcublas" not in work.json("diff", trace.path, other.path)["verdict"]


def test_a_very_short_run_that_waits_for_the_host_is_noise(work, trace, other):
    record(trace, 5 * US, steps=20, pause_ns=12 * US, relu_ns=US)
    record(other, 5 * US, steps=20, pause_ns=20 * US, relu_ns=US)
    result = work.gputrace("diff", "--fail-above=5%", trace.path, other.path, status=2)
    assert "within the noise" in result.stderr


def test_the_same_build_from_another_path_is_no_change(work, trace, other):
    record(trace)
    record(other, blas="/copy/libcublas.so.13")
    assert work.json("diff", trace.path, other.path)["libraries"] == []


@pytest.mark.parametrize(
    ("gemm_ns", "limit", "status"), [(13 * MS, "5%", 1), (13 * MS, "30%", 0), (5 * MS, "5%", 0)]
)
def test_the_gate(work, trace, other, gemm_ns, limit, status):
    record(trace)
    record(other, gemm_ns)
    assert work.gputrace("diff", "--fail-above", limit, trace.path, other.path).returncode == status


def test_a_damaged_trace_is_said_to_be(work, trace, other):
    record(trace)
    record(other)
    (segment,) = other.path.glob("*.events")
    segment.write_bytes(segment.read_bytes()[:-8])
    assert "in B, " in work.json("diff", trace.path, other.path)["notes"][0]
    assert "cut short" in work.gputrace("diff", trace.path, other.path).stdout


def test_a_gate_that_passes_says_so(work, trace, other):
    record(trace)
    record(other)
    result = work.gputrace("diff", "--fail-above=5%", trace.path, other.path, status=0)
    assert result.stdout.endswith("The gate passes.\n")


def test_the_gate_does_not_pass_a_run_that_died_early(work, trace, other):
    record(trace)
    record(other, steps=1)
    result = work.gputrace("diff", "--fail-above=5%", trace.path, other.path, status=1)
    assert "cut short" in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [("a", "two traces"), ("--fail-above=0.05 a b", "such as 5%"), ("absent b", "absent")],
)
def test_wrong_calls(work, arguments, complaint):
    assert complaint in work.gputrace("diff", *arguments.split(), status=2).stderr


def test_a_working_environment_against_a_failing_one(work):
    for directory, versions in {"new": "V1 {}; V2 { f; };", "old": "V1 { f; };"}.items():
        script = work.write(f"{directory}.map", versions)
        work.library(
            f"{directory}/libdep.so", "int f(void) { return 0; }", f"-Wl,--version-script={script}"
        )
    plugin = work.library("plugin.so", "int f(void); int g(void) { return f(); }", "-Lnew", "-ldep")
    host = work.program(
        "host", "#include <dlfcn.h>\nint main(int c, char **v) { return !dlopen(v[1], RTLD_NOW); }"
    )
    traces = [
        work.trace([host, plugin], {"LD_LIBRARY_PATH": work / d}).trace for d in ["new", "old"]
    ]
    diff = work.json("diff", *traces)
    assert diff["verdict"].startswith("A succeeded, and B failed")
    assert [finding["code"] for finding in diff["findings"]["after"]] == ["missing-symbol-version"]
    assert [setting["name"] for setting in diff["settings"]] == ["LD_LIBRARY_PATH", "ending"]


def steps_record(trace, durations, status=0):
    with trace.process() as program:
        program.status = status
        for duration in durations:
            program.at(1).launch("gemm", 10 * MS)
            program.wait()
            program.host(int(duration) - 10 * MS)


def around(mean_ns, spread, count=200):
    jitter = random.Random(mean_ns)
    return [mean_ns * jitter.uniform(1 - spread, 1 + spread) for _ in range(count)]


@pytest.mark.parametrize(
    ("after", "exit_status", "status"),
    [
        (around(20 * MS + 1, 0.02), 0, 0),
        (around(21.4 * MS, 0.02), 0, 1),
        ([20 * MS, 20 * MS, 20 * MS, 40 * MS] * 50, 0, 1),
        (([20 * MS] * 59 + [900 * MS]) * 4, 0, 1),
        (around(20 * MS, 0.02), 1, 1),
        (around(20 * MS, 0.02), None, 1),
        (around(20 * MS, 0.02, count=100), 0, 1),
    ],
    ids=["same", "7% slower", "stalls", "rare stalls", "failed", "no end", "cut short"],
)
def test_the_gate_fails_what_a_person_would(work, trace, other, after, exit_status, status):
    steps_record(trace, around(20 * MS, 0.02))
    steps_record(other, after, exit_status)
    work.gputrace("diff", "--fail-above=5%", trace.path, other.path, status=status)


def test_the_gate_cannot_decide_against_a_failed_baseline(work, trace, other):
    steps_record(trace, around(20 * MS, 0.02), status=1)
    steps_record(other, around(20 * MS, 0.02))
    result = work.gputrace("diff", "--fail-above=5%", trace.path, other.path, status=2)
    assert "no baseline" in result.stderr


def test_validation_every_few_steps_is_no_noise(work, trace, other):
    for each, gemm_ns in (trace, 10 * MS), (other, 7 * MS):
        with each.process() as program:
            for step in range(42):
                program.at(1).launch("gemm", gemm_ns)
                program.at(2).launch("relu", MS)
                program.wait()
                if step % 8 == 7:
                    program.at(5).sampled(100 * MS)
    verdict = work.json("diff", trace.path, other.path)["verdict"]
    assert verdict.startswith("The mean step is 13% shorter")
    assert "The median step takes 11.0 ms, then 8.01 ms." in verdict


def test_what_cupti_needs_is_no_difference(work):
    """Another thread may list it before the shim has said that it opened CUPTI."""
    for name in "ab":
        with Trace(work / name).process() as program:
            program.launch("once", MS)
            if name == "b":
                needs = {"needed": [("libutil.so.1", 0)], "flags": 1 << 4}
                program.numbered("OBJECT", path="/cuda/libcupti.so.13", **needs)
                program.library("/lib/libutil.so.1")
                program.library("/lib/libmine.so.1")
    assert [each["name"] for each in work.json("diff", "a", "b")["libraries"]] == ["libmine.so.1"]
