"""300 launches of a raw kernel and 200 of an elementwise one."""

import cupy
from section import section

SOURCE = 'extern "C" __global__ void raw_increment(float *values) { values[threadIdx.x]++; }'
raw = cupy.RawKernel(SOURCE, "raw_increment")
elementwise = cupy.ElementwiseKernel("float32 x", "float32 y", "y = x + 1", "each_increment")
values = cupy.zeros(32, dtype=cupy.float32)
with section(cupy.cuda.runtime.deviceSynchronize):
    for _ in range(300):
        raw((1,), (32,), (values,))
    for _ in range(200):
        elementwise(values, values)
assert values.get()[0] == 500
