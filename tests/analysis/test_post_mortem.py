"""After a fault or a hang, the right launch is blamed."""

from support.synthetic import MS

ILLEGAL_ADDRESS = ("cuCtxSynchronize", 700, "CUDA_ERROR_ILLEGAL_ADDRESS")


def good_steps(program):
    for _ in range(10):
        program.at(1).launch("a", MS)
        program.at(2).launch("b", MS)
        program.wait()
    program.deliver()


def test_kernels_held_back_with_a_stuck_one_are_not_blamed(trace):
    with trace.process() as program:
        good_steps(program)
        program.at(1).launch("a", MS)
        program.at(7).launch("spin", None)
        program.at(2).launch("b", MS)
        program.late = []
        program.at(9).block(seconds=90)
    (finding,) = trace.findings()
    assert (finding["code"], finding["severity"], finding["source"]["line"]) == (
        "gpu-hang",
        "error",
        7,
    )
    assert finding["headline"].startswith("spin, launched at train.py:7")


def test_a_wait_that_returned_clears_the_launches_before_it(trace):
    with trace.process(timing="off") as program:
        good_steps(program)
        program.at(7).launch("spin", None)
        program.at(9).block(seconds=90)
    assert trace.findings()[0]["source"]["line"] == 7


def test_among_familiar_kernels_none_is_singled_out(trace):
    with trace.process() as program:
        good_steps(program)
        program.at(1).launch("a", MS)
        program.at(2).launch("b", None)
        program.late = []
        program.at(9).block(seconds=90)
    (finding,) = trace.findings()
    assert [row["value"] for row in finding["evidence"] if row["label"] == "launched"] == ["a", "b"]
    assert finding["fixes"][0]["env"] == {"CUDA_LAUNCH_BLOCKING": "1"}


def test_an_idle_server_is_not_stuck(trace):
    with trace.process() as program:
        good_steps(program)
        program.launch("a", MS)
        program.live(seconds=600)
    assert trace.findings() == []


def test_a_fault_is_traced_from_the_call_that_reported_it_to_its_launch(work, trace):
    with trace.process() as program:
        good_steps(program)
        program.at(7).launch("gather", None)
        program.at(9).fail(*ILLEGAL_ADDRESS)
        program.at(10).launch("later", None)
        program.at(11).fail("cuMemFree", *ILLEGAL_ADDRESS[1:])
        program.status = 1
    (finding,) = trace.findings()
    assert finding["headline"] == "gather failed with CUDA_ERROR_ILLEGAL_ADDRESS (700)"
    assert (finding["source"]["line"], finding["evidence"][0]["path"]) == (7, "train.py:9")
    work.gputrace("report", trace.path, status=1)


def test_a_refused_launch_is_named(trace):
    with trace.process() as program:
        program.at(4).fail(
            "cuLaunchKernel", 701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", kernel="_Z3bigv"
        )
        program.status = 1
    (finding,) = trace.findings()
    assert (finding["code"], finding["severity"]) == ("launch-refused", "error")
    assert finding["headline"].startswith("big did not run: its launch at train.py:4")


def test_the_failures_of_a_healthy_run_are_no_finding(trace):
    with trace.process() as program:
        program.fail("cuCtxGetDevice", 201, "CUDA_ERROR_INVALID_CONTEXT")
        good_steps(program)
        program.fail("cuMemFree", 4, "")
    assert trace.findings() == []
