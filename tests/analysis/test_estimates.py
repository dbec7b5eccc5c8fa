"""A run that the stopwatch timed gets the answers that CUPTI would have given."""

import contextlib
import sqlite3

import pytest

from support.synthetic import FORMAT, MIB, MS, READING_PERIOD, TO_HOST, US, Trace
from support.synthetic_job import monitor

STEPS = 40


def layers(program, ns, count=20):
    for number in range(count):
        program.at(10 + number % 4).launch(f"layer{number % 4}", ns)


def busy(program):
    layers(program, 500 * US)
    program.at(20).wait()


def never_waiting(program):
    layers(program, 500 * US)
    program.host(max(0, program.drain_ns() - 15 * MS))


def launch_bound(program):
    for _ in range(50):
        layers(program, 3 * US, 4)
        program.host(60 * US)


def slow_input(program):
    program.at(5).host(30 * MS)
    busy(program)


def reads_back(program):
    for _ in range(10):
        layers(program, 100 * US, 4)
        program.at(21).copy(4, 2 * US, TO_HOST, pageable=True)
        program.host(300 * US)
    program.at(22).launch("update", 100 * US)


def pageable(program):
    program.at(6).copy(100 * MIB, 10 * MS, pageable=True)
    busy(program)


def two_streams(program):
    for _ in range(10):
        program.at(7).launch("left", MS, stream=7)
        program.at(8).launch("right", MS, stream=8)
    program.at(9).launch("last", 10 * US, stream=8)
    program.at(20).wait()


def handing_over(program):
    program.at(7).launch("first", 5 * MS, stream=7)
    program.call(FORMAT.EVENT_STREAM_MARK, "cuEventRecord", 9, stream=7)
    program.call(FORMAT.EVENT_STREAM_WAIT, "cuStreamWaitEvent", 9, stream=8)
    program.free_at[8] = program.free_at[7]
    program.at(8).launch("second", 5 * MS, stream=8)
    program.host(10 * MS)


def stream_waiting(program):
    layers(program, 500 * US)
    ns = program.drain_ns() + US
    program.at(20).call(FORMAT.EVENT_WAIT, "cuStreamSynchronize", 0, ns=ns)
    program.host(5 * MS)


def event_waiting(program):
    layers(program, 500 * US)
    program.at(19).call(FORMAT.EVENT_STREAM_MARK, "cuEventRecord", 9)
    ns = program.drain_ns() + US
    program.at(20).call(FORMAT.EVENT_WAIT, "cuEventSynchronize", 9, ns=ns, stream=0)
    program.host(5 * MS)


def graphs(program):
    if not program.graphs:
        with program.capture(1):
            layers(program, 200 * US)
    program.at(30).replay(1)
    program.at(20).wait()
    program.host(2 * MS)


def report(work, step, timing, misjudged=1):
    name = f"{timing}-{misjudged}"
    with Trace(work / name).process(timing=timing) as program:
        program.misjudged = misjudged
        for _ in range(STEPS):
            step(program)
        program.wait()
    return work.json("report", name)


def warnings(document):
    found = [each for each in document["findings"] if each["severity"] != "note"]
    return [(each["code"], each["source"]["line"]) for each in found]


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (busy, None),
        (never_waiting, None),
        (two_streams, None),
        (handing_over, None),
        (launch_bound, "launch-bound"),
        (slow_input, "host-stall"),
        (reads_back, "wait-in-loop"),
        (pageable, "pageable-copy"),
        (graphs, "wait-in-loop"),
    ],
)
def test_steps_idle_time_and_findings_are_cuptis(work, step, code):
    exact, estimated = (report(work, step, timing) for timing in ["on", "estimated"])
    assert warnings(estimated) == warnings(exact)
    assert [found for found, _ in warnings(exact)][:1] == ([code] if code else [])
    exact, estimated = exact["gpu"], estimated["gpu"]
    assert (exact["estimated"], estimated["estimated"]) == (False, True)
    assert estimated["kernel_count"] == exact["kernel_count"]
    assert estimated["kernel_ns"] == exact["kernel_ns"]
    assert estimated["busy_share"] == pytest.approx(exact["busy_share"], abs=0.02)
    step_ns = [gpu["steps"]["steady"]["median_ns"] for gpu in [estimated, exact]]
    assert step_ns[0] == pytest.approx(step_ns[1], rel=0.01)
    assert "idle for about" in estimated["verdict"]
    assert not estimated["tracing_share"]


@pytest.mark.parametrize("misjudged", [0.8, 1.2])
@pytest.mark.parametrize("step", [busy, slow_input, two_streams, stream_waiting, event_waiting])
def test_waits_correct_a_wrong_expectation(work, step, misjudged):
    exact, estimated = report(work, step, "on"), report(work, step, "estimated", misjudged)
    assert warnings(estimated) == warnings(exact)
    assert estimated["gpu"]["busy_share"] == pytest.approx(exact["gpu"]["busy_share"], abs=0.02)


def test_readings_correct_a_program_that_never_waits(trace):
    with trace.process(timing="estimated") as program:
        program.misjudged = 1.2
        for _ in range(STEPS):
            never_waiting(program)
    steps = trace.json("report")["gpu"]["steps"]
    assert steps["steady"]["mean_ns"] == pytest.approx(4 * 500 * US, rel=0.03)


def test_the_error_grows_with_the_surprises(work):
    def errors(misjudged):
        report(work, busy, "estimated", misjudged)
        kernels = work.json("kernels", f"estimated-{misjudged}")["kernels"]
        return [each["total_error_ns"] / each["total_ns"] for each in kernels]

    assert max(errors(1)) < 0.002
    assert min(errors(1.5)) > 0.04


def test_sql_says_how_each_kernel_was_timed(work):
    report(work, busy, "estimated")
    work.gputrace("export", "--format=sqlite", "-o", "out.db", "estimated-1")
    query = "SELECT timing, count(*), count(start_ns), avg(duration_ns) FROM kernels GROUP BY 1"
    with contextlib.closing(sqlite3.connect(work / "out.db")) as database:
        rows = database.execute(query).fetchall()
    assert rows == [("events", 114, 0, 500 * US), ("outside-sample", 686, 0, None)]


@pytest.mark.parametrize("format_name", ["perfetto", "kineto", "csv", "pprof", "html"])
def test_whole_replays_are_exported(work, format_name):
    report(work, graphs, "estimated")
    words = (
        ["report", "--html"] if format_name == "html" else ["export", "--format", format_name, "-o"]
    )
    assert work.gputrace(*words, "out", "estimated-1").returncode in (0, 1)
    assert (work / "out").exists()


def test_why_says_that_native_stacks_are_sampled(work):
    for timing in ["on", "estimated"]:
        report(work, busy, timing)
        text = " ".join(work.gputrace("why", "layer0", f"{timing}-1").stdout.split())
        assert ("native frames are those of the first launch" in text) == (timing != "on")


def test_a_gate_does_not_decide_on_estimated_kernel_time(work):
    for name in "ab":
        with Trace(work / name).process(timing="estimated") as program:
            program.launch("once", MS)
    result = work.gputrace("diff", "--fail-above=5%", "a", "b", status=2)
    assert "is an estimate" in " ".join((result.stdout + result.stderr).split())


def test_an_overrun_is_the_longest_works(work):
    def step(program):
        layers(program, 500 * US)
        program.at(21).copy(4, 2 * US, TO_HOST)
        program.at(22).wait()

    split = report(work, step, "estimated", 0.8)["gpu"]["steps"]["split"]
    assert split["copy_ns"] < 10 * US


def test_work_that_is_never_timed_is_not_taken_for_idle_time(work):
    def step(program):
        program.misjudged = 1
        program.at(5).copy(MIB, 100 * US)
        program.host(MS)
        program.at(6).launch("small", 10 * US)
        program.misjudged = 0
        program.at(7).launch("large", 10 * MS)
        program.at(8).wait()

    document = report(work, step, "estimated")
    assert (warnings(document), document["gpu"]["busy_share"]) == ([], None)
    assert not document["health"]["complete"]


def record(trace, step, timing="estimated", misjudged=1, steps=STEPS, **options):
    with trace.process(timing=timing, **options) as program:
        program.misjudged = misjudged
        for number in range(steps):
            step(program, number)
        program.wait()


def seldom_waiting(program, number):
    with program.range("step"):
        layers(program, 500 * US)
        if number % 10 == 9:
            program.at(20).wait()


@pytest.mark.parametrize("misjudged", [0.8, 1.2])
def test_a_step_that_waits_is_not_charged_for_those_before(trace, misjudged):
    def step(program, number):
        program.misread = misjudged
        seldom_waiting(program, number)

    record(trace, step, misjudged=misjudged, steps=50)
    steady = trace.json("report")["gpu"]["steps"]["steady"]
    assert [steady["min_ns"], steady["max_ns"]] == pytest.approx([10 * MS] * 2, rel=0.03)


def test_work_before_the_chosen_steps_is_not_theirs(trace):
    record(trace, seldom_waiting)
    steady = trace.json("report", "--step=19-22")["gpu"]["steps"]["steady"]
    assert steady["mean_ns"] == pytest.approx(10 * MS, rel=0.01)


def test_a_wait_for_another_device_is_not_this_ones_work(trace):
    def step(program, number):
        if not number:
            program.record("DEVICE", ordinal=1, name="Test GPU", major=9, multiprocessors=132)
        for program.device, ns in enumerate([MS, 10 * MS]):
            program.at(7 + program.device).launch(f"on{program.device}", ns, stream=ns)
        program.at(20).wait()

    record(trace, step)
    assert trace.json("report", "--device=0")["gpu"]["busy_share"] == pytest.approx(0.1, abs=0.01)


def test_a_rough_first_reading_spoils_only_itself(trace):
    def step(program, number):
        program.reading_error_ns = 500 if number else 2 * MS
        program.estimates += (READING_PERIOD - 1) * (not number)
        program.at(7).launch("sum", 10 * US)
        program.at(8).launch("other", MS)
        program.at(20).wait()

    record(trace, step)
    assert trace.kernels()["sum"]["total_error_ns"] == pytest.approx(80 * US, rel=0.2)


def test_time_that_no_estimate_explains_is_told(trace, other):
    def step(program, number):
        layers(program, 500 * US)
        program.free_at[1] += 10 * MS
        program.at(20).wait()

    record(trace, step)
    record(other, seldom_waiting)
    told = "of the time the host waited for more than the estimates explain"
    assert f"for 50% {told}" in " ".join(trace.text("report").split())
    assert told not in " ".join(other.text("report").split())
    # Any of the kernels may have taken it.
    kernels = trace.kernels().values()
    assert [each["total_error_ns"] for each in kernels] == [pytest.approx(400 * MS, rel=0.1)] * 4
    assert max(each["total_error_ns"] for each in other.kernels().values()) < MS
    assert "+/- 3" in trace.text("why", "layer0")


@pytest.mark.parametrize("misjudged", [0.7, 1.5], ids=["growing", "shrinking"])
def test_readings_correct_an_expectation_that_lags(trace, misjudged):
    def step(program, number):
        for _ in range(100):
            program.at(10).launch("attention", 100 * US)
        program.at(20).wait()

    record(trace, step, misjudged=misjudged)
    kernel = trace.kernels()["attention"]
    assert kernel["total_ns"] == pytest.approx(STEPS * 10 * MS, rel=0.02)


def test_a_long_collective_that_no_reading_fell_on_is_in_its_error(trace):
    def step(program, number):
        layers(program, 500 * US, 21)
        program.at(15).launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 50 * US)
        program.free_at[1] += 1000 * MS * (number == STEPS // 2)
        program.at(20).wait()

    record(trace, step)
    errors = {name: each["total_error_ns"] for name, each in trace.kernels().items()}
    assert max(each for name, each in errors.items() if "nccl" in name.lower()) > 900 * MS


@pytest.mark.parametrize(("ns", "changed"), [(500 * US, []), (1000 * US, ["layer0"])])
def test_a_change_within_the_error_is_none(trace, other, ns, changed):
    def step(first_ns):
        def run(program, number):
            program.at(10).launch("layer0", first_ns)
            program.at(11).launch("layer1", 500 * US)
            program.at(12).launch("layer2", 500 * US)
            program.at(20).wait()

        return run

    record(trace, step(500 * US), "on", steps=12)
    record(other, step(ns), misjudged=1.2, steps=12)
    assert [each["name"] for each in other.json("diff", trace.path)["kernels"]] == changed


def test_replays_timed_whole_are_no_change_from_their_kernels(trace, other):
    for each, timing in [(trace, "on"), (other, "estimated")]:
        record(each, lambda program, number: graphs(program), timing)
    document = other.json("diff", trace.path)
    assert document["kernels"] == []
    assert "CUDA graphs are not compared" in " ".join(document["notes"])


def test_replays_are_not_described_as_a_kernel(trace):
    record(trace, lambda program, number: graphs(program))
    assert not {"ncu", "unknown", "Shapes:"} & {*trace.text("why", "(graph replays)").split()}
    assert "200 of the launches, whose time is under (graph replays)" in trace.text("why", "layer0")
    assert trace.json("kernels", "--by=category")["groups"][0]["label"] == "(graph replays)"


def test_a_gain_is_part_of_an_estimated_total(trace):
    def step(program, number):
        program.at(7).launch("narrow", MS, blocks=1)
        program.at(20).wait()

    record(trace, step, misjudged=0.5)
    kernel = trace.kernels()["narrow"]
    assert kernel["gain_ns"] == pytest.approx(kernel["total_ns"], rel=0.02)
    assert "~" in trace.text("kernels", "--sort=gain")


@pytest.mark.parametrize(
    ("host_ms", "compute_ms", "cause"),
    [
        ([0, 0, 8, 0], [10] * 4, "meanwhile its GPU is idle"),
        ([0] * 4, [10, 10, 18, 10], "its kernels take 80% more time"),
        ([0] * 4, [10, 18, 18, 10], None),
        ([0] * 4, [10] * 4, None),
    ],
)
def test_a_late_rank_is_found_from_totals(trace, other, host_ms, compute_ms, cause):
    arrivals = [sum(pair) for pair in zip(host_ms, compute_ms, strict=True)]
    for rank in range(4):

        def step(program, number, rank=rank):
            program.host(host_ms[rank] * MS)
            program.at(20).launch("gemm", compute_ms[rank] * MS)
            waits_ms = 1 + max(arrivals) - arrivals[rank]
            program.at(30).launch("ncclDevKernel_AllReduce", waits_ms * MS, blocks=4)
            program.wait()

        record(trace, step, rank=rank, host=f"node{rank}")
        record(other, step, "on", rank=rank, host=f"node{rank}")
    findings = trace.findings()
    assert [each["code"] for each in findings] == [each["code"] for each in other.findings()]
    assert [each["headline"][:14] for each in findings[:1]] == ["rank 2 is late"] * bool(cause)
    assert not cause or cause in " ".join(findings[0]["notes"])


def test_a_kernel_is_not_blamed_for_a_hang_because_it_is_never_timed(trace):
    with trace.process(timing="estimated") as program:
        with program.capture(1):
            program.at(5).launch("node", MS)
        for _ in range(20):
            program.at(6).replay(1)
            program.at(7).launch("spin", MS)
            program.at(8).wait()
        program.estimates = 0
        program.at(6).replay(1)
        program.at(7).launch("spin", None)
        program.at(8).block(700)
    [finding] = trace.findings()
    assert finding["headline"].startswith("the GPU has finished nothing")
    assert "CUPTI" not in " ".join(finding["notes"])


def test_a_timeline_says_that_it_has_no_kernels(trace):
    record(trace, seldom_waiting)
    for name in ["out.pftrace", "out.json", "out.db"]:
        told = " ".join(trace.work.gputrace("export", "-o", name, trace.path).stderr.split())
        assert ("not on the GPU's lanes" in told) == (name != "out.db")


def test_a_capture_of_some_replays_counts_none_twice(trace):
    def step(program, number):
        if not number:
            with program.capture(1):
                program.at(5).launch("node", MS, blocks=1)
        if number in (10, 20):
            program.timing("sampled" if number == 10 else "estimated")
            program.window(number == 10)
        program.at(6).replay(1)
        program.at(7).wait()

    record(trace, step)
    kernels = trace.kernels()
    assert [kernels[name]["total_ns"] for name in ["node", "(graph replays)"]] == [10 * MS, 30 * MS]
    assert kernels["node"]["gain_ns"] == pytest.approx(10 * MS, rel=0.02)
    assert "~10.0 ms" in trace.text("kernels")


def test_top_marks_an_estimated_share(work):
    for timing in ["on", "estimated"]:
        report(work, busy, timing)
        assert ("~" in work.gputrace("top", "--once", f"{timing}-1").stdout) == (timing != "on")


@pytest.mark.parametrize(
    ("long_ns", "utilisation", "waits", "severity"),
    [
        (20 * US, None, 0, "warning"),
        (20 * US, 15, 0, "warning"),
        (20 * US, 98, 0, "note"),
        (20 * US, 98, 50, "note"),
        (20 * MS, None, 1, "warning"),
        (20 * MS, None, 0, "note"),
        (20 * MS, 15, 0, "warning"),
    ],
)
def test_idle_time_in_doubt_is_no_warning(trace, long_ns, utilisation, waits, severity):
    with trace.process(timing="estimated") as program:
        for number in range(400):
            for _ in range(16):
                program.estimates = 0
                program.at(7).launch("gemm", 20 * US)
            # One launch in a hundred steps is read, and was expected to be short.
            is_read = number % 100 == 50
            ns = long_ns if is_read else 20 * US
            program.estimates = (number + 1) * READING_PERIOD - 1 if is_read else 0
            program.misjudged = 20 * US / ns
            program.at(8).launch("other", ns)
            program.misjudged = 1
            if waits and number % waits == 0:
                program.at(9).wait()
            program.host(3 * MS)
        if utilisation:
            monitor(program, utilisation=utilisation)
    finding = trace.findings()[0]
    assert (finding["code"], finding["severity"]) == ("host-stall", severity)
    assert ("is in doubt" in " ".join(finding["notes"])) == (severity == "note")


def test_sql_adds_up_to_the_estimates(work):
    for step, table in (busy, "kernels"), (graphs, "launches"):
        total_ns = report(work, step, "estimated", len(table) / 8)["gpu"]["kernel_ns"]
        work.gputrace("export", "-o", "out.db", f"estimated-{len(table) / 8}", status=0)
        with contextlib.closing(sqlite3.connect(work / "out.db")) as database:
            [(summed,)] = database.execute(f"SELECT sum(estimated_ns) FROM {table}")
        assert summed == total_ns


def test_sql_counts_replays_before_the_first_reading(trace, work):
    def step(program, number):
        program.misjudged = 1 if number > 10 else 1e-9
        graphs(program)

    record(trace, step)
    work.gputrace("export", "-o", "out.db", trace.path, status=0)
    with contextlib.closing(sqlite3.connect(work / "out.db")) as database:
        [(summed,)] = database.execute("SELECT sum(estimated_ns) FROM launches")
    assert summed == STEPS * 4 * MS


def test_time_that_both_runs_leave_unexplained_hides_no_change(trace, other):
    for each, ns in (trace, 300 * US), (other, 900 * US):

        def step(program, number, ns=ns):
            program.at(10).launch("changed", ns)
            program.at(11).launch("same", 500 * US)
            program.free_at[1] += 2 * MS
            program.at(20).wait()

        record(each, step)
    assert [each["name"] for each in other.json("diff", trace.path)["kernels"]] == ["changed"]


def test_kernels_in_whole_replays_get_no_all_clear(trace, other):
    def step(program, number):
        if not number:
            with program.capture(1):
                layers(program, 200 * US)
        program.at(30).replay(1)
        program.at(20).wait()

    record(trace, step)
    record(other, step, "on")
    assert other.text("report").startswith("No problems found")
    assert trace.text("report").startswith("Not everything was seen: kernels in CUDA graphs")
    text = " ".join(trace.text("kernels", "--limit=2").split())
    assert "5 of 40 launches were timed" in text
    assert "and 3 more, whose time is in their graphs" in text
