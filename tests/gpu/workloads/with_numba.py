"""250 launches of one kernel."""

import numpy
from numba import cuda
from section import section


@cuda.jit
def increment(values):
    values[cuda.grid(1)] += 1


values = cuda.to_device(numpy.zeros(32, dtype=numpy.float32))
with section(cuda.synchronize):
    for _ in range(250):
        increment[1, 32](values)
assert values.copy_to_host()[0] == 250
