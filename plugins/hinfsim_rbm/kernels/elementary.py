"""Elementary functions, as polynomials for float32. `decay`, `log` and `log1p` take float64 too.

A loop that calls the C library's versions runs one element at a time; with these it vectorises.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from hinfsim.jit import kernel

f32, i32 = np.float32, np.int32

inlined = kernel(fastmath={"contract"}, forceinline=True)

# exp(-40) is 4e-18. Flushing what is smaller keeps slow denormal numbers out of the products.
FLUSH = 40.0

# Taylor coefficients, highest power first. Those of atanh, sin and cos are in the square.
EXP = tuple(f32(1 / math.factorial(k)) for k in range(7, -1, -1))
ATANH = tuple(f32(1 / (2 * k + 1)) for k in range(4, -1, -1))
SIN = tuple(f32((-1) ** k / math.factorial(2 * k + 1)) for k in range(5, -1, -1))
COS = tuple(f32((-1) ** k / math.factorial(2 * k)) for k in range(6, -1, -1))

# ln 2 in two parts, the first so short that its multiples are exact.
LN2_HIGH = f32(355 / 512)
LN2_LOW = f32(math.log(2) - 355 / 512)
ROOT_HALF_BITS = int(f32(math.sqrt(0.5)).view(i32))


@inlined
def _horner(coefficients: Any, x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@inlined
def _decay32(a: Any) -> Any:
    x = -min(abs(a), f32(FLUSH))
    k = np.rint(x * f32(1 / math.log(2)))
    power_of_two = i32((i32(k) + 127) << 23).view(f32)
    value = _horner(EXP, x - k * LN2_HIGH - k * LN2_LOW) * power_of_two
    return f32(0) if abs(a) > f32(FLUSH) else value


def decay(a: Any) -> Any:
    """exp(-|a|) in the precision of a, flushed to 0 far out."""
    return 0.0 if abs(a) > FLUSH else math.exp(-abs(a))


@overload(decay, strict=False, jit_options={"forceinline": True})
def _choose_decay(a: Any) -> Callable[[Any], Any]:
    return (lambda a: _decay32(a)) if a == types.float32 else decay


@inlined
def log32(x: Any) -> Any:
    """ln x for a positive float32: with x = 2^k m and m near 1, ln m = 2 atanh((m-1) / (m+1))."""
    bits = f32(x).view(i32)
    k = i32(bits - ROOT_HALF_BITS) >> 23
    m = i32(bits - (k << 23)).view(f32)
    s = (m - f32(1)) / (m + f32(1))
    return f32(i32(k)) * f32(math.log(2)) + f32(2) * s * _horner(ATANH, s * s)


def log(x: Any) -> Any:
    """ln x for a positive x, in its precision."""
    return math.log(x)


@overload(log, strict=False, jit_options={"forceinline": True})
def _choose_log(x: Any) -> Callable[[Any], Any]:
    return (lambda x: log32(x)) if x == types.float32 else log


@inlined
def log1p(x: Any) -> Any:
    """ln(1 + x). The second term restores what rounding took from the sum."""
    rounded = f32(1) + x
    return log(rounded) + (x - (rounded - f32(1))) / rounded


@inlined
def cos_sin32(angle: Any) -> tuple[Any, Any]:
    """The cosine and sine of a float32 angle within ±π/2."""
    square = angle * angle
    return _horner(COS, square), angle * _horner(SIN, square)
