"""Vectors and random numbers."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
Real = Any  # float32; NumPy's stubs widen it at every operator
Vec = tuple[Real, Real, Real]
State = np.uint64

f32 = np.float32
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)
TINY, PI, TWO_PI = f32(1e-12), f32(math.pi), f32(2 * math.pi)
LN_2, SQRT_HALF_BITS = f32(math.log(2)), int(f32(math.sqrt(0.5)).view(np.int32))
ZERO_VECTOR = (ZERO, ZERO, ZERO)
WHITE = (ONE, ONE, ONE)

# NaN keeps its meaning, so that a comparison with one ends a loop.
OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    "_nrt": False,
}


def compile_inline(function: Function) -> Function:
    """Compile `function` with Numba, to be inlined into the kernel."""
    inlined = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    options: dict[str, Any] = OPTIONS | inlined
    return cast(Function, numba.njit(function, **options))


@compile_inline
def minimum(a: Real, b: Real) -> Real:
    return a if a < b else b


@compile_inline
def maximum(a: Real, b: Real) -> Real:
    return a if a > b else b


@compile_inline
def dot(a: Vec, b: Vec) -> Real:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compile_inline
def scale(a: Vec, factor: Real) -> Vec:
    return a[0] * factor, a[1] * factor, a[2] * factor


@compile_inline
def multiply(a: Vec, b: Vec) -> Vec:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@compile_inline
def add_scaled(start: Vec, step: Vec, t: Real) -> Vec:
    """Return `start` + `t` × `step`."""
    return start[0] + step[0] * t, start[1] + step[1] * t, start[2] + step[2] * t


@compile_inline
def normalize(a: Vec) -> Vec:
    return scale(a, ONE / f32(math.sqrt(dot(a, a) + TINY)))


@compile_inline
def project(rows: tuple[Vec, Vec, Vec], a: Vec) -> Vec:
    """Return the product of the matrix `rows` and the vector `a`."""
    return dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)


@compile_inline
def combine_rows(rows: tuple[Vec, Vec, Vec], weights: Vec) -> Vec:
    """Return the sum of `rows`, weighted by `weights`."""
    return add_scaled(
        add_scaled(scale(rows[0], weights[0]), rows[1], weights[1]), rows[2], weights[2]
    )


@compile_inline
def seed_state(seed: State, counter: int) -> State:
    """Return an independent state for `counter`: SplitMix64 (Steele, Lea and Flood, 2014)."""
    state = seed + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compile_inline
def sample_uniform(state: State) -> tuple[Real, State]:
    """Return a number in (0, 1) and the next state: the top 23 bits of Knuth's 64-bit LCG."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (f32(np.int32(state >> np.uint64(41))) + HALF) * f32(2.0**-23), state


@compile_inline
def sample_exponential(state: State) -> tuple[Real, State]:
    """Return −ln u and the next state. It is inline, as a libm call would spill every register.

    With u = m·2^e and m near 1, ln m is the series of 2·artanh((m − 1) / (m + 1)).
    """
    u, state = sample_uniform(state)
    bits = f32(u).view(np.int32)
    power = (bits - SQRT_HALF_BITS) >> 23
    m = np.int32(bits - (power << 23)).view(np.float32)
    s = (m - ONE) / (m + ONE)
    q = s * s
    series = s * (TWO + q * (f32(2 / 3) + q * (f32(2 / 5) + q * f32(2 / 7))))
    return -(f32(power) * LN_2 + series), state


@compile_inline
def sample_cone_direction(axis: Vec, cosine: Real, state: State) -> tuple[Vec, State]:
    """Return a random direction at `cosine` to the unit `axis` (basis: Duff et al., 2017)."""
    u, state = sample_uniform(state)
    sine = f32(math.sqrt(maximum(ONE - cosine * cosine, ZERO)))
    x, y, z = axis
    sign = ONE if z >= ZERO else -ONE
    a = -ONE / (sign + z)
    b = x * y * a
    basis = (ONE + sign * x * x * a, sign * b, -sign * x), (b, sign + y * y * a, -y), axis
    angle = TWO_PI * u
    return combine_rows(
        basis, (sine * f32(math.cos(angle)), sine * f32(math.sin(angle)), cosine)
    ), state
