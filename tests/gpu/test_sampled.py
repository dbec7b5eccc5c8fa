"""Timing with CUDA events, on a real GPU. Each test needs the GPU to itself."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpu_runs import EXAMPLES, SOURCES, driver_path, require_gpu
from support import SHIM
from support.cuda_trace import cuda_images

SAMPLED = {"GPUTRACE_TIMING": "sampled"}
NO_CUPTI = {"GPUTRACE_CUPTI": "none"}
# Loading a kernel at its first launch would wait for the one that waits for it.
EAGER = {"CUDA_MODULE_LOADING": "EAGER"}
WAITING = ["handshake", "few", "crowd", "chain", "default", "persistent"]


@pytest.fixture(scope="module")
def built(module_work):
    require_gpu()
    sources = [SOURCES / f"{name}.cu" for name in ["awkward", "faults", "threads", "lengthening"]]

    def build(source):
        command = ["nvcc", "-arch=native", f"-Xlinker={driver_path()}", "-o", source.stem, source]
        module_work.run(command, os.environ, status=0)

    with ThreadPoolExecutor() as pool:
        list(pool.map(build, [*sources, EXAMPLES / "black_scholes.cu"]))
    return module_work.path


def output(work, command, env, trace=None):
    tracing = {"LD_PRELOAD": SHIM, "GPUTRACE_DIR": work / trace} if trace else {}
    env = {**os.environ, **tracing, **env}
    result = subprocess.run(command, env=env, capture_output=True, check=False, timeout=60)
    return result.returncode, result.stdout


def kernels(work, trace):
    return {each["name"]: each for each in work.json("kernels", trace)["kernels"]}


@pytest.mark.parametrize(
    ("mode", "env"),
    [
        *((mode, EAGER) for mode in WAITING),
        *((mode, EAGER | {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}) for mode in WAITING),
        ("captures", {}),
        ("contexts", {}),
        ("dependent", {}),
        ("fork", {}),
    ],
)
def test_results_do_not_change(work, built, mode, env):
    command = [built / "awkward", mode]
    untraced = output(work, command, env)
    assert b"result 0" in untraced[1]
    assert output(work, command, env | NO_CUPTI, "trace") == untraced
    assert cuda_images(work / "trace")[0].events("READING")


def test_threads_are_counted(work, built):
    assert output(work, [built / "threads"], SAMPLED, "trace")[0] == 0
    [kernel] = kernels(work, "trace").values()
    assert kernel["count"] == 8000


def test_a_kernel_that_becomes_long_is_found(work, built):
    assert output(work, [built / "lengthening"], SAMPLED, "trace")[0] == 0
    [kernel] = (each for name, each in kernels(work, "trace").items() if "spin" in name)
    assert abs(kernel["total_ns"] - 1.56e9) < max(kernel["total_error_ns"], 0.03 * 1.56e9)
    assert kernel["total_ns"] > 1.2e9


def test_a_fault_is_still_reported(work, built):
    assert output(work, [built / "faults", "plain"], SAMPLED, "trace")[0] == 1
    assert work.json("report", "trace")["findings"][0]["code"] == "kernel-fault"


@pytest.mark.parametrize(
    "env",
    [
        SAMPLED,
        NO_CUPTI,
        SAMPLED | {"CUDA_LAUNCH_BLOCKING": "1"},
        SAMPLED | {"CUDA_DISABLE_PTX_JIT": "1"},
    ],
)
def test_totals_lie_within_their_error(work, built, env):
    output(work, [built / "black_scholes"], {}, "exact")
    output(work, [built / "black_scholes"], env, "estimated")
    exact, estimated = kernels(work, "exact"), kernels(work, "estimated")
    assert exact.keys() == estimated.keys()
    for name, kernel in estimated.items():
        truth = exact[name]["total_ns"]
        print(name, truth, kernel["total_ns"], kernel["total_error_ns"])
        assert kernel["count"] == exact[name]["count"]
        # Two runs differ a little too.
        assert abs(kernel["total_ns"] - truth) < kernel["total_error_ns"] + 0.03 * truth
