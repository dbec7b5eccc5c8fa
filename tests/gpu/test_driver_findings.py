"""A stub, an old `compat` driver and code for another GPU, against the real driver."""

import shutil
from pathlib import Path

import pytest

from gpu_runs import require_gpu
from support import ROOT

OLD_DRIVER = ROOT / ".deps" / "old-driver"
SOURCE = r"""
    #include <cstdio>
    __global__ void fill(int *out) { *out = 7; }
    int main() {
        int *value;
        cudaError_t error = cudaMallocManaged(&value, sizeof *value);
        if (error) return std::printf("%s\n", cudaGetErrorString(error)), 1;
        *value = 0;
        fill<<<1, 1>>>(value);
        cudaDeviceSynchronize();
        std::printf("%d\n", *value);
    }
"""


@pytest.fixture(scope="module")
def programs(module_work):
    require_gpu()
    source = module_work.write("fill.cu", SOURCE)
    targets = {"native": ["-arch=native"], "sm_80": ["-gencode", "arch=compute_80,code=sm_80"]}
    builds = [
        module_work.start(["nvcc", *flags, "-o", name, source]) for name, flags in targets.items()
    ]
    for build in builds:
        errors = build.communicate()[1]
        assert build.returncode == 0, errors
    return {name: module_work / name for name in targets}


def errors_of(work, command, env=None, fix=()):
    result = work.gputrace("run", *fix, "-o", "trace", "--", command, env=env)
    print(result.stdout, result.stderr)
    findings = work.json("report", "trace")["findings"]
    return result, [finding for finding in findings if finding["severity"] == "error"]


def test_the_toolkits_stub(work, programs):
    stub = Path(shutil.which("nvcc")).resolve().parents[1] / "lib64/stubs/libcuda.so"
    (work / "lib").mkdir()
    shutil.copy(stub, work / "lib/libcuda.so.1")
    result, [finding] = errors_of(
        work, programs["native"], {"LD_LIBRARY_PATH": work / "lib"}, ["--fix"]
    )
    assert (finding["code"], finding["library"]) == ("stub-driver", str(work / "lib/libcuda.so.1"))
    assert result.stdout.endswith("7\n")


def test_an_older_compat_driver(work, programs):
    if not OLD_DRIVER.exists():
        pytest.skip("needs scripts/fetch-old-driver")
    (work / "compat").mkdir()
    [old] = OLD_DRIVER.glob("libcuda.so.*")
    (work / "compat/libcuda.so.1").symlink_to(old)
    result, [finding] = errors_of(
        work, programs["native"], {"LD_LIBRARY_PATH": work / "compat"}, ["--fix"]
    )
    assert finding["code"] == "wrong-driver"
    assert finding["evidence"][0]["value"] == old.name.removeprefix("libcuda.so.")
    assert result.stdout.endswith("7\n")


def test_code_for_another_gpu(work, programs):
    result, findings = errors_of(work, programs["sm_80"])
    if result.stdout == "7\n":
        pytest.skip("this GPU runs sm_80")
    [finding] = findings
    assert (finding["code"], finding["library"]) == ("no-kernel-image", str(programs["sm_80"]))
    assert [row["label"] for row in finding["evidence"]] == ["holds", "GPU", "driver"]
    assert finding["evidence"][0]["value"] == "sm_80"


def test_their_healthy_twin(work, programs):
    result, findings = errors_of(work, programs["native"])
    assert (result.stdout, findings) == ("7\n", [])
