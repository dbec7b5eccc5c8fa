"""`why KERNEL`, and what native stacks add to a kernel's line."""

import shlex

import pytest

from support.fake_cuda import CLIENT_LIBRARY
from support.synthetic import MS, TORCH

# The frames that PyTorch has between Python and a launch, under the names that it gives them.
FAKE_TORCH = """
extern "C" void client_run(const char *script);
namespace at::_ops {
struct mm { static void call(const char *script); };
struct linear { static void call(); };
void mm::call(const char *script) { client_run(script); }
void linear::call() { mm::call("launch forward_gemm"); }
}
namespace torch::autograd::generated {
struct MmBackward0 { static void apply(); };
void MmBackward0::apply() { at::_ops::mm::call("launch backward_gemm"); }
}
extern "C" void step() {
    at::_ops::linear::call();
    torch::autograd::generated::MmBackward0::apply();
    client_run("wait");
}
"""


@pytest.mark.parametrize(
    ("shape", "occupancy", "limiter"),
    [
        ({"threads": 256, "registers": 32}, 1, "threads"),
        ({"threads": 32, "registers": 16}, 0.5, "blocks"),
        ({"threads": 256, "registers": 128}, 0.25, "registers"),
        ({"threads": 128, "registers": 32, "shared": 100 << 10}, 0.125, "shared memory"),
    ],
)
def test_occupancy_and_its_limiter(trace, shape, occupancy, limiter):
    with trace.process() as program:
        program.launch("tile", MS, **shape)
    (found,) = trace.json("why", "tile")["kernels"][0]["shapes"]
    assert (found["occupancy"], found["limiter"]) == (occupancy, limiter)
    assert limiter in trace.text("why", "tile")


def test_callers_and_a_command_for_nsight_compute(trace):
    with trace.process() as program:
        for _ in range(12):
            program.at(5, (TORCH, "linear", 900)).launch("_Z4tileIfEvv", 2 * MS)
            program.at(6).launch("_Z4tileIdEvv", MS)
            program.at(7).launch("odd; name", MS)
    kernels = trace.json("why", "TILE")["kernels"]
    assert [kernel["short_name"] for kernel in kernels] == ["tile<f32>", "tile<f64>"]
    assert kernels[0]["callers"][0]["stack"] == [
        f"{TORCH}:900 in linear",
        "/home/u/train.py:5 in main",
    ]
    assert "mangled --kernel-name _Z4tileIfEvv " in kernels[0]["ncu"]
    words = shlex.split(trace.json("why", "odd; name")["kernels"][0]["ncu"])
    assert words[words.index("--kernel-name") + 1] == "odd; name"
    assert words[-2:] == ["python", "train.py"]


def test_autograd_nodes_and_native_callers_survive_sealing(work, fake_cuda):
    rpath = f"-Wl,-rpath,{CLIENT_LIBRARY.parent}:{work.path}"
    torch = work.library(
        "libtorch_cpu.so", FAKE_TORCH, "-std=c++17", CLIENT_LIBRARY, rpath, cxx=True
    )
    program = work.program("solver", "void step(void); int main(void) { step(); }", torch, rpath)
    work.gputrace("run", "-o", "trace", "--", program, env=fake_cuda.env(), status=0)
    torch.unlink()
    program.unlink()
    sites = {
        kernel["short_name"]: kernel["sites"][0]
        for kernel in work.json("kernels", "trace")["kernels"]
    }
    assert sites["forward_gemm"]["operations"] == ["aten::linear"]
    assert sites["backward_gemm"]["operations"] == ["MmBackward0"]
    assert "solver+0x" in work.gputrace("why", "backward_gemm", "trace", status=0).stdout
    assert (
        work.json("why", "backward_gemm", "trace")["kernels"][0]["callers"][0]["function"]
        == "launch"
    )


def test_the_library_of_a_kernel_and_why_the_loader_chose_it(work, fake_cuda):
    source = (
        'void client_run(const char *); int main(void) { client_run("launch embedded; wait"); }'
    )
    program = work.program("solver", source, CLIENT_LIBRARY, f"-Wl,-rpath,{CLIENT_LIBRARY.parent}")
    traced = work.trace([program], fake_cuda.env(), status=0).trace
    answer = work.json("why", "embedded", traced)
    assert answer["kernels"][0]["library"] == str(CLIENT_LIBRARY)
    assert answer["searches"][0]["path"] == str(CLIENT_LIBRARY)
    assert "The loader chose its library" in work.gputrace("why", "embedded", traced).stdout
