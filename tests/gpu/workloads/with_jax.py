"""100 runs of a function that XLA fuses into one kernel."""

import jax
from section import section

fused = jax.jit(lambda values: jax.numpy.sin(values) * 2 + 1)
values = fused(jax.device_put(jax.numpy.ones(4096), jax.devices("gpu")[0]))
values = fused(values)
with section(lambda: values.block_until_ready()):  # noqa: PLW0108
    for _ in range(100):
        values = fused(values)
