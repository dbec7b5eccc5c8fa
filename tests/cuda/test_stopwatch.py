"""Timing with CUDA events, on the fake driver: under GPUTRACE_TIMING=sampled, and without CUPTI."""

import pytest

from support.cuda_trace import cuda_images
from support.fake_cuda import CUPTI
from support.schema import FORMAT

SAMPLED = {"GPUTRACE_TIMING": "sampled"}
US, MS = 10**3, 10**6
# The host is then ahead of the device, however busy this machine is.
LEAD = "launch lead 3e8"
NOT_READY = "cuStreamQuery failed: 600"
NO_DELAY = {"FAKE_CUDA_FAIL": "cuModuleLoadData=218@1"}


@pytest.fixture
def kernels(work, fake_cuda):
    def run(script, env=SAMPLED):
        result = fake_cuda.trace(script, env)
        said = result.stdout.replace(NOT_READY, "") if "wait poll" in script else result.stdout
        assert "failed" not in said
        return {each["name"]: each for each in work.json("kernels", result.trace)["kernels"]}

    return run


@pytest.mark.parametrize(
    "env",
    [SAMPLED, {"GPUTRACE_CUPTI": "none"}, SAMPLED | NO_DELAY],
    ids=["sampled", "no-cupti", "no-delay"],
)
def test_counts_are_exact_and_totals_close(kernels, env):
    step = "launch short 3000; launch-ex middle 20000; memset; launch-cooperative long 70000"
    found = kernels(f"{LEAD}; repeat 2000 {{ {step} }}; wait", env)
    for name, ns in {"short": 3 * US, "middle": 20 * US, "long": 70 * US}.items():
        kernel = found[name]
        assert kernel["count"] == 2000 > 5 * kernel["timed_count"] > 0
        assert kernel["total_ns"] == pytest.approx(2000 * ns, rel=0.02)
        assert abs(kernel["total_ns"] - 2000 * ns) < kernel["total_error_ns"]


def test_cupti_stays_closed(fake_cuda):
    image = fake_cuda.image("launch a; wait", GPUTRACE_CUPTI="/nowhere", **SAMPLED)
    assert image.timing_states() == [FORMAT.TIMING_ESTIMATED]


def test_long_kernels_are_always_timed_and_short_ones_seldom(kernels):
    step = "repeat 5000 { launch short 100 }; launch long 3e7; wait; sleep 30"
    found = kernels(f"repeat 12 {{ {step} }}; {LEAD}; launch once 4e7; wait")
    assert found["short"]["timed_count"] < found["short"]["count"] / 500
    assert found["long"]["timed_count"] >= 8
    assert found["once"]["total_ns"] == pytest.approx(40 * MS, rel=0.2)


@pytest.mark.parametrize(
    "wait", ["wait", "event record; wait event", "copy to-host 8", "wait poll"]
)
def test_a_short_kernel_that_becomes_long_is_found_by_the_waits(kernels, wait):
    step = "launch before 2e5; launch-varying a 3000 1e7 3000 3150; launch after 3000"
    found = kernels(f"repeat 3150 {{ {step}; {wait} }}")
    assert found["a"]["total_ns"] == pytest.approx(150 * 10 * MS, rel=0.3)
    assert found["after"]["total_ns"] < 150 * MS


def test_a_kernel_that_is_long_now_and_then_is_seen_to_be(fake_cuda):
    step = "launch before 3000; launch-varying a 3000 2e6 7 8 8; wait"
    readings = fake_cuda.image(f"repeat 8000 {{ {step} }}", **SAMPLED).events("READING")
    assert sum(each.duration_ns > MS for each in readings) > 40


def test_a_long_kernel_that_becomes_short(kernels):
    """The shim learns of that only after hundreds of the short ones."""
    found = kernels("repeat 5040 { launch-varying a 3e4 1e7 0 40; wait }")
    assert found["a"]["total_ns"] == pytest.approx(5040 * 30 * US + 400 * MS, rel=0.3)
    assert found["a"]["total_error_ns"] < 1500 * MS


def test_phases_of_long_and_short_launches_are_not_overestimated(kernels):
    found = kernels("repeat 8000 { launch-varying a 6e4 74e4 0 30 100; launch b 5e4; wait }")
    assert 0.6 < found["a"]["total_ns"] / (8000 * 60 * US + 2400 * 740 * US) < 1.28


@pytest.mark.parametrize(
    "side",
    [
        "copy-async to-device 4096 pinned; wait stream",
        "launch cast 2e4; wait stream",
        "launch cast 2e4; event record; wait event",
    ],
)
def test_waits_for_another_stream_start_no_search(fake_cuda, side):
    step = f"repeat 500 {{ launch a 2e5 }}; stream 2; {side}; stream 1; wait stream"
    image = fake_cuda.image(f"stream 1; repeat 15 {{ {step} }}", **SAMPLED)
    assert len(image.events("READING")) < 600


def test_streams_that_overlap_hide_no_growth(kernels):
    overlap = "; ".join(f"stream {number}; launch wide 4e5" for number in range(1, 7))
    found = kernels(f"repeat 2200 {{ {overlap}; launch-varying a 3000 2e6 1500 2200; wait }}")
    assert found["a"]["total_ns"] == pytest.approx(700 * 2 * MS, rel=0.3)


def test_a_new_size_at_a_known_site_is_timed_at_once(fake_cuda):
    image = fake_cuda.image("repeat 3000 { launch a }; shape 4096; launch a; wait", **SAMPLED)
    assert image.events("LAUNCH")[-1].reading


def test_ever_new_calls_do_not_overspend(fake_cuda):
    names = "; ".join(f"launch k{number} 1" for number in range(200))
    shapes = "; ".join(f"shape {1 << power}; {names}; sleep 40" for power in range(30))
    image = fake_cuda.image(shapes, **SAMPLED)
    assert image.launched().total() == 6000
    assert 1000 < len(image.events("READING")) < 4500


def test_a_spent_budget_fills_again(fake_cuda):
    names = "; ".join(f"launch k{number} 1" for number in range(200))
    shapes = "; ".join(f"shape {1 << power}; {names}" for power in range(30))
    image = fake_cuda.image(f"{shapes}; repeat 15 {{ sleep 100; launch late }}", **SAMPLED)
    assert any(launch.reading for launch in image.events("LAUNCH")[-15:])


@pytest.mark.parametrize("handle", ["", "kernel"])
def test_code_is_loaded_before_the_events(fake_cuda, handle):
    script = f"load a 1e6 {handle}; launch a; wait"
    [reading] = fake_cuda.image(script, FAKE_CUDA_LOAD_MS=1000, **SAMPLED).events("READING")
    assert reading.error_ns < 400 * MS


def test_no_stream_is_timed_while_one_is_captured(fake_cuda):
    script = "stream 1; capture { stream 2; launch a }; stream 2; launch b; wait"
    launches = fake_cuda.image(script, **SAMPLED).events("LAUNCH")
    assert [(each.capture, bool(each.reading)) for each in launches] == [(0, False), (0, True)]


def test_replays_are_timed_whole_and_their_kernels_counted(work, fake_cuda):
    script = "stream 1; capture { repeat 5 { launch a 2e5 }; launch b 1e6 }"
    trace = fake_cuda.trace(f"{script}; {LEAD}; repeat 50 {{ replay }}; wait", SAMPLED).trace
    [image] = cuda_images(trace)
    assert not any(launch.reading for launch in image.events("LAUNCH") if launch.capture)
    found = {each["name"]: each for each in work.json("kernels", trace)["kernels"]}
    assert [(found[name]["count"], found[name]["total_ns"]) for name in "ab"] == [
        (250, None),
        (50, None),
    ]
    replays = found["(graph replays)"]
    assert (replays["count"], replays["total_ns"]) == (50, pytest.approx(100 * MS, rel=0.01))
    assert replays["short_name"] == "(graph replays)"
    assert work.json("report", trace)["gpu"]["kernel_count"] == 301


def test_a_capture_survives_readings_that_are_collected_meanwhile(kernels):
    elsewhere = "background { repeat 100 { launch other 1e6; sleep 2 } }"
    found = kernels(
        f"launch a 1e8; {elsewhere}; stream 1; capture {{ launch b; sleep 300 }}; replay"
    )
    assert found["b"]["count"] == 1


def test_threads_that_share_a_stream_do_not_time_each_other(kernels):
    found = kernels(f"{LEAD}; threads 4 {{ repeat 3000 {{ launch a 2000 }} }}; wait")
    assert (found["a"]["count"], found["a"]["max_ns"]) == (12000, pytest.approx(2000, abs=500))


def test_each_device_has_its_own(work, fake_cuda):
    step = "device 0; launch a 1e6; device 1; launch b 3e6"
    script = f"device 1; {LEAD}; repeat 20 {{ {step} }}; wait"
    trace = fake_cuda.trace(script, SAMPLED | {"FAKE_CUDA_DEVICES": 2}).trace
    _, kernel = work.json("kernels", "--device=1", trace)["kernels"]
    assert (kernel["name"], kernel["total_ns"]) == ("b", pytest.approx(60 * MS, rel=0.1))


@pytest.mark.parametrize("pause", ["sleep 200;", ""])
def test_events_are_forgotten_with_their_context(kernels, pause):
    """The fake driver aborts if they are touched."""
    found = kernels(
        f"launch a 1e6; wait; launch cut 1e9; release; {pause} device 0; launch b 2e6; wait"
    )
    assert [found[name]["timed_count"] for name in ["a", "cut", "b"]] == [1, 0, 1]


def test_a_child_inherits_nothing(fake_cuda):
    result = fake_cuda.trace("launch a 1e8; fork { launch b; sleep 100 }; wait", SAMPLED)
    assert [len(image.events("READING")) for image in cuda_images(result.trace)] == [1, 0]


def test_the_program_hears_of_its_own_failures_only(fake_cuda):
    for symbol in ["cuEventRecord", "cuEventQuery", "cuEventElapsedTime", "cuStreamGetCtx"]:
        result = fake_cuda.trace("launch a; wait", SAMPLED | {"FAKE_CUDA_FAIL": f"{symbol}=700"})
        [image] = cuda_images(result.trace)
        assert (result.stdout, image.failures, image.launched()) == ("", [], {"a": 1})
        assert not any(reading.duration_ns for reading in image.events("READING"))


def test_copies_show_pageable_memory(fake_cuda):
    script = "repeat 50 { copy-async to-device 4096; copy-async to-device 4096 pinned }; wait"
    copies = fake_cuda.image(script, **SAMPLED).events("COPY_CALL")
    assert [copy.is_pageable for copy in copies] == [1, 0] * 50


def test_a_window_is_cuptis(fake_cuda):
    image = fake_cuda.image("launch a; window { launch b; wait }; launch c; wait", **SAMPLED)
    assert image.timed() == {"b": 1}
    assert [bool(launch.reading) for launch in image.events("LAUNCH")] == [True, False, True]


def test_a_window_without_cupti(kernels):
    env = {"GPUTRACE_TIMING": "marked", "GPUTRACE_CUPTI": "none"}
    found = kernels("launch a; window { launch b 5e7; wait }; launch c; wait", env)
    assert [found[name]["timed_count"] for name in "abc"] == [0, 1, 0]


def test_a_window_without_cupti_stands_for_the_rest(kernels):
    env = {"GPUTRACE_TIMING": "marked", "GPUTRACE_CUPTI": "none"}
    ten = "repeat 10 { launch a 1e6 }"
    found = kernels(f"{LEAD}; {ten}; window {{ {ten} }}; {ten}; wait", env)
    assert found["a"]["total_ns"] == pytest.approx(30 * MS, rel=0.02)


def test_nothing_is_added_under_another_profiler(work, fake_cuda):
    script = f"launch a; wait; cupti {CUPTI}; profile {{ repeat 10 {{ launch b }}; wait }}"
    result = fake_cuda.trace(f"{script}; launch c; wait", SAMPLED)
    assert result.stdout == "profiled 10 kernels\n"
    launches = cuda_images(result.trace)[0].events("LAUNCH")
    assert [bool(launch.reading) for launch in launches] == [True, *[False] * 10, True]

    trace = fake_cuda.trace("launch a; wait", SAMPLED | {"NSYS_PROFILING_SESSION_ID": 1}).trace
    assert not cuda_images(trace)[0].events("READING")
    assert "Nsight Systems is attached" in " ".join(work.json("kernels", trace)["notes"])


def test_a_mute_cupti_is_relieved(work, fake_cuda):
    script = "launch early; wait; repeat 150 { launch a 1e7; wait }"
    trace = fake_cuda.trace(script, {"FAKE_CUPTI_MUTE": 1}).trace
    document = work.json("kernels", trace)
    assert document["kernels"][0]["total_ns"] == pytest.approx(1500 * MS, rel=0.1)
    assert "WSL2" in " ".join(document["notes"])


def test_a_long_first_kernel_is_not_taken_for_a_mute_cupti(kernels):
    script = "launch slow 26e8; stream 1; repeat 30 { launch a 1e6; wait stream; sleep 100 }; wait"
    found = kernels(script, {})
    assert (found["slow"]["total_ns"], found["a"]["total_ns"]) == (2600 * MS, 30 * MS)


@pytest.mark.parametrize(
    ("before", "env"),
    [
        ("say one", {"CUDA_DEVICE_MAX_CONNECTIONS": 1}),
        ("; ".join(f"stream {n}" for n in range(1, 12)), {}),
    ],
    ids=["one-queue", "many-streams"],
)
def test_where_queues_are_shared_only_work_that_is_waited_for_is_timed(fake_cuda, before, env):
    step = "stream 1; launch head; launch tail; stream 2; launch marked; event record; launch alone"
    image = fake_cuda.image(f"{before}; repeat 50 {{ {step} }}; wait", **SAMPLED, **env)
    timed = {
        image.kernels[each.kernel - 1]["name"] for each in image.events("LAUNCH") if each.reading
    }
    assert timed == {"head", "marked"}
