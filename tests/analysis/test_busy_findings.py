"""Findings for a busy GPU, each beside a twin that must stay silent; and work in `diff`."""

import pytest

from support import GPUTRACE
from support.synthetic import MS, PACKAGES, US

H200 = {"name": "NVIDIA H200"}
NATIVE = "_ZN2at6native"
SQUARE = [("bf16", 4096, 4096)] * 2
FLOPS = 2 * 4096**3
TO_BF16 = f"{NATIVE}29vectorized_elementwise_kernel_bfloat16_copy_kernel_cuda"


def pointwise(name, type_letter="f"):
    return f"{NATIVE}29vectorized_elementwise_kernelI{len(name)}{name}{type_letter}EEvv"


def product(program, ns=200 * US, flops=FLOPS, shapes=SQUARE):
    with program.at(10).operation("cublasGemmEx", shapes, flops, 10**8):
        program.launch("nvjet_tst", ns)


def run(trace, planted, products=5):
    with trace.process(device=H200) as program:
        for _ in range(100):
            for _ in range(products):
                product(program)
            planted(program.at(12))
            program.at(20).wait()
    return trace.findings()


def launches(*names, ns=100 * US):
    def planted(program):
        for name in names:
            program.launch(name, ns)

    return planted


def optimizer(*names):
    def planted(program):
        wrapper = (f"{PACKAGES}/torch/optim/optimizer.py", "wrapper", 1)
        launches(*names)(program.at(12, wrapper, (f"{PACKAGES}/torch/optim/adam.py", "step", 1)))

    return planted


def copying(ns, strided):
    def planted(program):
        with program.operation("aten::copy_", SQUARE, 0, 10**8, kind="memory", strided=strided):
            program.launch("copy", ns)

    return planted


def multiplying(rows, ns):
    def planted(program):
        with program.operation("cublasGemmEx", [("bf16", rows, 4096), SQUARE[1]], 10**9, 10**8):
            program.launch("gemm", ns)

    return planted


def casts(program):
    for _ in range(3):
        program.at(12).launch(TO_BF16, 200 * US)
        product(program)


def separated(program):
    for name in "abcdef":
        program.at(12).launch(pointwise(name), 100 * US)
        product(program)


FOREACH = [f"multi_tensor_apply_{name}" for name in ["lerp", "mul", "addcmul", "sqrt", "addcdiv"]]
CASES = {
    "layout-conversion": (launches("nchwToNhwcKernel", "nhwcToNchwKernel"), launches("fprop"), 200),
    "float64": (launches(pointwise("pow", "d"), ns=300 * US), launches(pointwise("pow")), 300),
    "unfused-optimizer": (optimizer(*FOREACH), optimizer(*["FusedAdamMathFunctor"] * 5), 500),
    "slow-attention": (
        launches("fmha_cutlassF_bf16_aligned_64x128_rf_sm80", ns=300 * US),
        launches("flash_fwd_kernel", ns=300 * US),
        300,
    ),
    "strided-access": (copying(325 * US, True), copying(325 * US, False), 300),
    "poor-matmul-shape": (multiplying(33, 325 * US), multiplying(33, 30 * US), 300),
    "unfused-elementwise": (launches(*map(pointwise, "abcdef")), separated, 500),
    "repeated-casts": (casts, launches(TO_BF16), 600),
}


@pytest.mark.parametrize("code", CASES)
def test_the_cause_is_named_with_its_line_and_bound(trace, other, code):
    planted, healthy, bound_us = CASES[code]
    [finding] = run(trace, planted)
    steps = trace.json("steps")["steady"]["count"]
    assert (finding["code"], finding["severity"]) == (code, "warning")
    assert finding["source"]["line"] == 12
    assert finding["recoverable_ns"] / steps == pytest.approx(bound_us * US, rel=0.02)
    assert run(other, healthy) == []


def test_a_solver_in_float64_is_left_alone(trace):
    assert run(trace, launches("dgemm_nn", pointwise("mul", "d"), ns=1 * MS), products=0) == []


def test_a_run_in_float64_has_one_cause(trace):
    findings = run(trace, launches(*(pointwise(name, "d") for name in "abcdef")))
    assert [finding["code"] for finding in findings] == ["float64"]


def test_batch_norm_adds_to_what_the_layout_costs(trace):
    [finding] = run(trace, launches("nchwToNhwcKernel", "bn_fw_tr_1C11_kernel_NCHW", ns=300 * US))
    assert "conversions (300 us)" in finding["notes"][0]
    steps = trace.json("steps")["steady"]["count"]
    assert finding["recoverable_ns"] / steps == pytest.approx(600 * US, rel=0.02)


def test_few_conversions_warn_of_much_batch_norm(trace, other):
    def norm(program):
        program.launch("batch_norm_backward_kernel", 500 * US)

    [finding] = run(trace, lambda program: (program.launch("nchwToNhwc", 60 * US), norm(program)))
    assert finding["severity"] == "warning"
    assert "and batch norm in NCHW, take 560 us of" in finding["headline"]
    assert run(other, norm) == []


def test_fusing_kernels_spares_their_launches_too(trace):
    def slowly(program):
        for name in "abcdefghijklmnopqrstu":
            program.at(12).launch(pointwise(name), 100 * US)
            program.host(146 * US)

    fusing, launching, *_ = run(trace, slowly, products=0)
    assert (fusing["code"], launching["code"]) == ("unfused-elementwise", "launch-bound")
    assert "take 2.10 ms of" in fusing["headline"]
    assert fusing["notes"] == ["launching them leaves the GPU idle for a further 1.05 ms a step"]
    steps = trace.json("steps")["steady"]["count"]
    assert fusing["recoverable_ns"] / steps == pytest.approx(3.15 * MS, rel=0.01)


def test_a_cast_after_an_activation_is_still_a_cast(trace):
    def layers(program):
        for _ in range(3):
            program.at(11).launch(pointwise("silu"), 10 * US)
            program.at(12).launch(TO_BF16, 200 * US)
            product(program)

    assert [finding["code"] for finding in run(trace, layers)] == ["repeated-casts"]


def test_a_gpu_that_waits_for_launches_gets_no_such_advice(trace):
    findings = run(trace, launches(*["nchwToNhwcKernel"] * 300, ns=1 * US), products=0)
    assert [finding["code"] for finding in findings] == ["launch-bound"]


def test_a_ranking_without_gains_says_so(trace):
    with trace.process() as program:
        program.launch("unknown", 500 * US)
        program.wait()
    assert "No kernel has a known gain" in trace.text("kernels", "--sort=gain")


def test_the_ranking_leaves_a_product_near_its_peak_alone(trace, work):
    run(trace, copying(325 * US, False))
    assert list(trace.kernels()) == ["nvjet_tst", "copy"]
    assert list(trace.kernels("--sort", "gain")) == ["copy", "nvjet_tst"]
    assert "known gain" not in trace.text("kernels", "--sort=gain")
    ranking = trace.text("report").partition("could be won")[2]
    assert "memory  copy" in ranking
    assert "nvjet" not in ranking
    assert "tensor cores, at 69% of the peak" in trace.text("why", "nvjet_tst")
    for options in ["--sort", "size"], ["--sort", "gain", "--by", "line"]:
        assert "--sort" in work.gputrace("kernels", *options, trace.path, status=2).stderr


@pytest.mark.parametrize(("width", "has_rates"), [(80, False), (140, True)])
def test_rates_give_way_on_a_narrow_terminal(trace, work, width, has_rates):
    run(trace, launches("a_kernel_with_a_name_of_the_usual_length"))
    line = f"stty cols {width}; {GPUTRACE} kernels trace"
    text = work.run(["script", "-qc", line, "/dev/null"], {"NO_COLOR": 1}, status=0).stdout
    assert max(map(len, text.splitlines())) <= width
    assert ("TFLOP/s" in text) == has_rates


@pytest.mark.parametrize(
    ("ns", "flops", "cause"),
    [
        (400 * US, 2 * FLOPS, "more work"),
        (400 * US, FLOPS, "slower work"),
        (400 * US, FLOPS * 3 // 2, "more and slower work"),
        (100 * US, FLOPS // 2, "less work"),
        (100 * US, FLOPS, "faster work"),
        (200 * US, FLOPS, None),
    ],
)
def test_diff_tells_more_work_from_slower_work(trace, other, ns, flops, cause):
    run(trace, product, products=0)
    run(other, lambda program: product(program, ns, flops), products=0)
    diff = other.json("diff", trace.path)
    assert (diff["work"]["cause"], diff["work"]["after"]["flops"]) == (cause, flops)
    assert [kernel["work"]["cause"] for kernel in diff["kernels"]] == [cause] * bool(cause)
    assert (f"That is {cause}: B does {flops / FLOPS:.2f}" in diff["verdict"]) == bool(cause)


def test_diff_names_no_cause_for_a_change_in_kernels_that_are_not_counted(trace, other):
    run(trace, launches("own", ns=100 * US))
    run(other, launches("own", ns=300 * US))
    diff = other.json("diff", trace.path)
    assert (diff["time"]["significant"], diff["work"]["cause"]) == (True, None)


def test_diff_says_when_work_has_moved_out_of_its_count(trace, other):
    run(trace, copying(900 * US, False))
    run(other, launches("triton_fused", ns=250 * US))
    verdict = other.json("diff", trace.path)["verdict"]
    assert "leaving out the 20% of B's kernel time that could not be counted" in verdict


def attention(ns, causal):
    def planted(program):
        with program.operation("aten::flash", SQUARE, FLOPS, 10**6, "attention", causal):
            program.launch("flash", ns)

    return planted


def streaming(ns, size, flops=FLOPS // 100):
    """A product that is bound by reading its weights."""

    def planted(program):
        with program.operation("cublasGemmEx", SQUARE, flops, size):
            program.launch("nvjet_tst", ns)

    return planted


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        (attention(200 * US, True), attention(400 * US, False), "more work"),
        (streaming(100 * US, 4 * 10**8), streaming(200 * US, 8 * 10**8), "more work"),
        (
            streaming(100 * US, 4 * 10**8),
            streaming(200 * US, 4 * 10**8, FLOPS // 20),
            "slower work",
        ),
        (
            streaming(100 * US, 4 * 10**8, 78 * 10**9),
            streaming(300 * US, 4 * 10**8, 90 * 10**9),
            "slower work",
        ),
    ],
    ids=["no mask", "wider weights", "larger batch", "across the ridge"],
)
def test_work_is_what_bounds_the_kernel(trace, other, before, after, cause):
    run(trace, before, products=0)
    run(other, after, products=0)
    assert other.json("diff", trace.path)["work"]["cause"] == cause


def test_more_decoding_beside_the_same_prefill_is_more_work(trace, other):
    for each, tokens in (trace, 4), (other, 8):

        def planted(program, tokens=tokens):
            for _ in range(tokens):
                with program.operation("cublasGemmEx", SQUARE, FLOPS // 1000, 2 * 10**8):
                    program.launch("gemv", 50 * US)

        run(each, planted)
    assert other.json("diff", trace.path)["work"]["cause"] == "more work"


def test_the_same_work_with_another_bound_is_not_more_work(trace, other):
    for each, device, ns in (trace, H200, 100 * US), (other, {"name": "NVIDIA L40S"}, 500 * US):
        with each.process(device=device) as program:
            for _ in range(100):
                streaming(ns, 4 * 10**8, 9 * 10**10)(program.at(10))
                program.at(20).wait()
    assert [each.kernels()["nvjet_tst"]["bound"] for each in (trace, other)] == [
        "tensor cores",
        "memory",
    ]
    assert other.json("diff", trace.path)["work"]["cause"] == "slower work"


def test_why_shows_a_causal_mask(trace, other):
    run(trace, attention(200 * US, True))
    run(other, attention(200 * US, False))
    assert [", causal" in each.text("why", "flash") for each in (trace, other)] == [True, False]


@pytest.mark.parametrize(
    ("first", "second", "codes"),
    [
        (
            [(8, 4096, 128), (8, 128, 4096)],
            [(8, 4096, 4096), (8, 4096, 128)],
            ["unfused-attention"],
        ),
        ([(4096, 128), (128, 4096)], [(4096, 4096), (4096, 128)], ["unfused-attention"]),
        ([(8192, 4096), (4096, 4096)], [(8192, 4096), (4096, 1000)], []),
    ],
    ids=["heads", "one head", "a classifier"],
)
def test_the_products_shapes_tell_attention(trace, first, second, codes):
    def planted(program):
        for line, sizes in (13, first), (14, second):
            shapes = [("bf16", *each) for each in sizes]
            with program.at(line).operation("cublasGemmEx", shapes, FLOPS, 10**8):
                program.launch("nvjet_tst", 200 * US)
        program.at(15).launch("softmax_warp_forward", 60 * US)

    assert [finding["code"] for finding in run(trace, planted, products=0)] == codes


def test_idle_time_that_tracing_caused_hides_no_finding(trace):
    def planted(program):
        for _ in range(100):
            program.host(26 * US)
            program.launch("nchwToNhwcKernel", 14 * US)

    assert "layout-conversion" in [finding["code"] for finding in run(trace, planted, products=0)]
    assert trace.json("report")["gpu"]["busy_share"] < 0.5
