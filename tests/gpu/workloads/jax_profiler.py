"""100 kernels under JAX's own profiler, and 100 after it."""

from pathlib import Path

import jax
from section import tell

fused = jax.jit(lambda values: jax.numpy.sin(values) * 2 + 1)
values = jax.numpy.ones(4096)


def launch():
    for _ in range(100):
        fused(values).block_until_ready()


fused(values).block_until_ready()
with jax.profiler.trace("profile"):
    launch()
launch()
profile = jax.profiler.ProfileData.from_file(str(next(Path("profile").rglob("*.xplane.pb"))))
lines = [line for plane in profile.planes if "/device:GPU" in plane.name for line in plane.lines]
events = [event for line in lines if line.name.startswith("Stream") for event in line.events]
tell(profiled=sum("fusion" in event.name for event in events))
