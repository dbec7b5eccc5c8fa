"""250 launches of one kernel."""

import numpy
from numba import cuda
from section import section

# NumPy 2.5 dropped this name, which numba-cuda 0.30 needs at its first compilation.
numpy.row_stack = numpy.vstack


@cuda.jit
def increment(values):
    values[cuda.grid(1)] += 1


values = cuda.to_device(numpy.zeros(32, dtype=numpy.float32))
with section(cuda.synchronize):
    for _ in range(250):
        increment[1, 32](values)
assert values.copy_to_host()[0] == 250
