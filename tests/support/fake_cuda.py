"""CUDA without a GPU: the fake driver and CUPTI of tests/cuda/fake, and a client for them.

    result = fake_cuda.trace("repeat 3 { launch scale 2000 }; wait")
    work.json("kernels", result.trace)

The client runs a script. Statements end at a semicolon, a newline or a closing brace; numbers may
be written as 2e9. The first verb that needs the driver calls cuInit and picks device 0. A call that
fails prints "cuLaunchKernel failed: 209", and the script goes on.

    launch NAME [NS]        also launch-ex and launch-cooperative; the first loads the kernel
    launch-varying NAME NS MORE FROM TO [PERIOD]    its launches in that range take MORE besides
    load NAME NS [HOW]      HOW: kernel (a CUkernel), library (its CUfunction), ptx, or a path.
                            The kernel named `embedded` lies in the client's own file.
    unload                  the kernel loaded last
    shape GX GY GZ BX BY BZ SHARED
    device N, stream N      for this thread; stream 0 is the default stream
    release [N]             that device's primary context, which `device N` retains
    capture [N] { }, replay [N]
    copy DIRECTION [BYTES] [pinned]     to-device, to-host, within or unified; copy-async also has
                                        peer (cuMemcpyPeerAsync) and from-peer (cuMemcpyAsync)
    reach HOW               another device's memory: context, pool, ipc, shared or shared-pool
    memset [BYTES]
    alloc KIND [BYTES] [{ }]    device, pool, managed, pinned, registered, physical, mapping or
                                array; freed after the block, if there is one. Physical memory
                                lies on device 0, whichever is current.
    wait [stream|event|query|poll], event record, event wait
    window { }              between cuProfilerStart and cuProfilerStop
    cupti PATH              opens it, for: profile [own-clock] { }, subscribe { },
                            profile-window (it keeps kernels that start from now on), and
                            profile-v2 [own-clock|own-records|abrupt] { }, counters (it takes
                            device 0's), and finalize
    route resolver|first-resolver|dlsym [per-thread]    before any other use of the driver
    nccl-init HASH SIZE RANK [DEVICE]   the NVTX payload of a new communicator
    nccl SCHEMA HASH BYTES [PEER] [PAYLOAD_BYTES] [{ }]     of a call; a hash of 0 is an old NCCL
    repeat [N] { }, threads N { }, background { }, fork { }, exec { }
    sleep MS, say WORD, read (a line; exits at the end of input), end [kill|_exit]

Variables:

    FAKE_CUDA_FAIL=cuLaunchKernel=209,cuMemAlloc_v2=2@3    a driver or CUPTI symbol and its result,
                                                           on every call or only on the third
    FAKE_CUDA_DEVICES, FAKE_CUDA_NAME, FAKE_CUDA_VERSION, FAKE_CUDA_FIRST_CORRELATION
    FAKE_CUPTI_DROPS=N      the first N kernel records are dropped, and counted
    FAKE_CUPTI_RUNTIME=1    the old CUPTI takes every call for the runtime's, and reports it as such
    FAKE_CUPTI_VERSION=N    what cuptiGetVersion gives
    FAKE_CUPTI_MUTE=1       nothing is reported from the device, as can happen under WSL2
    FAKE_CUPTI_CHIP, FAKE_CUPTI_NO_SAMPLES=1, FAKE_CUPTI_TELLS=1 (of releasing the counters)
    FAKE_CUPTI_START_MS, FAKE_CUPTI_EXIT_MS, FAKE_CUPTI_LATE_MS (the first stop of the counters)
    FAKE_CUDA_LOAD_MS=N   what loading a kernel takes, at its first use
    FAKE_CUDA_LOG=TEXT    the driver's log of errors
    FAKE_CUDA_FIRST_DEVICE=N    device 0 is the machine's Nth
    FAKE_NVML_NEIGHBOUR=N   another process has a context, and N% of the time
    FAKE_NVML_INIT (its result), FAKE_NVML_CLOCK, FAKE_NVML_THROTTLE, FAKE_NVML_UTILISATION,
    FAKE_NVML_XID, FAKE_NVML_SLOW_MS, FAKE_NCCL_DOMAIN
"""

import pytest

from support.build import BUILD
from support.cuda_trace import cuda_images

BUILT = BUILD / "tests" / "cuda"
DRIVER = BUILT / "driver" / "libcuda.so.1"
CUPTI = BUILT / "cupti" / "libcupti.so.13"
OLD_CUPTI = BUILT / "old-cupti" / "libcupti.so.11.8"
CLIENT = BUILT / "client"
CLIENT_LIBRARY = BUILT / "libclient_library.so"
# One line of Python, after which cuda(b"launch scale") runs a script and adds no Python frame.
PYTHON_PRELUDE = f"import ctypes; cuda = ctypes.CDLL({str(CLIENT_LIBRARY)!r}).client_run"


class FakeCuda:
    """Runs the client in a Workspace. `env` adds to the variables that select the fakes."""

    def __init__(self, work):
        if not CLIENT.exists():
            pytest.fail(f"{CLIENT} is missing: build with -DGPUTRACE_TESTS=ON", pytrace=False)
        self.work = work

    @staticmethod
    def env(env=None):
        return {"LD_LIBRARY_PATH": DRIVER.parent, "GPUTRACE_CUPTI": CUPTI, **(env or {})}

    def run(self, script, env=None, client=CLIENT, status=0):
        """Untraced."""
        return self.work.run([client, script], self.env(env), status=status)

    def trace(self, script, env=None, client=CLIENT, status=0):
        return self.work.trace([client, script], self.env(env), status=status)

    def image(self, script, **env):
        """What was recorded of a script that runs in one process."""
        [image] = cuda_images(self.trace(script, env).trace)
        return image

    def start(self, script, env=None):
        """A traced Popen, whose `trace` is the trace directory."""
        env = self.work.tracing(self.env(env))
        process = self.work.start([CLIENT, script], env)
        process.trace = env["GPUTRACE_DIR"]
        return process
