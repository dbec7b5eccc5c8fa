"""`memory`, and the findings about it."""

import pytest

from support.synthetic import MIB, MS, PINNED

OUT_OF_MEMORY = ("cuMemAlloc", 2, "CUDA_ERROR_OUT_OF_MEMORY")


def test_the_peak_and_who_held_it(trace):
    with trace.process() as program:
        program.at(1).allocate(0x1000, 100 * MIB)
        program.at(2).allocate(0x2000, 50 * MIB)
        program.free(0x2000)
        program.at(3).allocate(0x2000, 300 * MIB)
        program.host(10 * MS)
        program.free(0x2000)
        program.free(0xDEAD)
        program.host(10 * MS)
        program.at(4).allocate(0x3000, 10 * MIB)
        program.at(5).allocate(0x4000, 7 * MIB, kind=PINNED)
    device, host = trace.json("memory")["processes"][0]["pools"]
    assert (device["peak_bytes"], device["bytes_at_end"]) == (400 * MIB, 110 * MIB)
    held = {line["line"]: (line["bytes_at_peak"], line["bytes_at_end"]) for line in device["lines"]}
    assert held == {1: (100 * MIB, 100 * MIB), 2: (0, 0), 3: (300 * MIB, 0), 4: (0, 10 * MIB)}
    curve = device["over_time"]["bytes"]
    assert (curve[0], min(curve), curve[-1]) == (400 * MIB, 100 * MIB, 110 * MIB)
    assert (host["device"], host["peak_bytes"]) == (None, 7 * MIB)
    assert "a peak of 400 MiB of 80.0 GiB" in trace.text("memory")


@pytest.mark.parametrize(("growing_steps", "leaks"), [(40, True), (15, False)])
def test_a_leak_keeps_growing_and_a_cache_levels_off(trace, growing_steps, leaks):
    with trace.process() as program:
        program.library("/env/torch/lib/libc10_cuda.so")
        for step in range(40):
            for line in range(20):
                program.at(line).launch(f"k{line}", MS)
            if step < growing_steps:
                program.at(33).allocate(step + 1, 20 * MIB)
    process = trace.json("memory")["processes"][0]
    assert process["caching_allocator"] == "PyTorch"
    assert "hides tensors" in trace.text("memory")
    assert process["growth_bytes_per_step"] == pytest.approx(20 * MIB * leaks, rel=0.05)
    found = [(f["code"], f["severity"], f["source"]["line"]) for f in trace.findings()]
    assert found == [("memory-growth", "warning", 33)] * leaks


@pytest.mark.parametrize(("goes_on", "severity"), [(False, "error"), (True, "note")])
def test_out_of_memory_names_the_request_and_the_holder(trace, goes_on, severity):
    with trace.process() as program:
        program.at(1).allocate(0x1000, 70 << 30)
        program.at(2).fail(*OUT_OF_MEMORY, size=20 << 30)
        if goes_on:
            program.launch("smaller", MS)
        program.status = 1
    (finding,) = trace.findings()
    assert (finding["code"], finding["severity"], finding["source"]["line"]) == (
        "out-of-memory",
        severity,
        2,
    )
    assert "20.0 GiB, with 70.0 GiB allocated" in finding["headline"]
    assert finding["evidence"][0]["path"] == "train.py:1"
    assert trace.json("memory")["processes"][0]["out_of_memory"]["requested_bytes"] == 20 << 30
