"""Random numbers from a key and a counter, so that a whole array is drawn in one vectorised loop.

The generator is SplitMix64 (Steele, Lea and Flood, 2014). Take a fresh key for each array.
"""

from typing import Any

import numpy as np

from hinfsim import Array
from hinfsim.jit import kernel

from .elementary import cos_sin32, f32, i32, inlined, log32

u64 = np.uint64


@inlined
def _random_bits(key: int, counter: int) -> Any:
    z = u64(key) + u64(counter) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@inlined
def _normal_pair(bits: Any) -> tuple[Any, Any]:
    """Box-Muller: 31 bits set the radius, 32 an angle in half a turn, and one picks the half."""
    uniform = (f32(i32(bits >> u64(33))) + f32(0.5)) * f32(2.0**-31)
    radius = np.sqrt(f32(-2) * log32(uniform))
    if bits & u64(1 << 32):
        radius = -radius
    cos, sin = cos_sin32(f32(i32(bits)) * f32(np.pi * 2.0**-32))
    return radius * cos, radius * sin


@kernel(fastmath={"contract"})
def add_normals(X: Array, key: int) -> None:
    """Add a standard normal number to each element."""
    flat = X.reshape(-1)
    half = flat.size // 2
    front, back = flat[:half], flat[half:]
    for k in range(half):
        first, second = _normal_pair(_random_bits(key, k))
        front[k] += first
        back[k] += second
    if flat.size % 2:
        back[half] += _normal_pair(_random_bits(key, half))[0]


@kernel()
def draw_bits(P: Array, key: int, out: Array) -> None:
    """Set each element of `out` to 1 with the probability in P, or else to 0."""
    chances, bits = P.reshape(-1), out.reshape(-1)
    for k in range(chances.size):
        bits[k] = f32(i32(_random_bits(key, k) >> u64(40))) * f32(2.0**-24) < chances[k]
