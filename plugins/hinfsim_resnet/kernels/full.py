"""g-EHF (eq. 2 to 5): one covariance P over all n weights, updated in place.

A step's update of P waits until the next step multiplies by P, so that P is read once a step. The
arithmetic is the same whenever it is done, so the end of a span changes no bit.
"""

import math
from typing import NamedTuple

import numpy as np

from hinfsim import Array

from .blas import NO, RIGHT, TRANSPOSE, UPPER, dgemm, dgemv, dposv, dpotrf, dsyr, dtrsm
from .derivatives import collect_columns, copy, multiply_factors
from .lanes import ZERO, Pointer, aligned, entry, lanes, routine, scalars, stage
from .network import differentiate_outputs, error_of, forward, measure_error, pack_weights, whiten
from .plan import LOADING, Course, Rule, Table
from .rows import is_scored, sample, score
from .symmetric import Pass, sweep


class FullFilter(NamedTuple):
    """The weights w and their covariance P, with room for a measurement of m outputs."""

    w: Pointer
    P: Pointer
    n: int
    m: int
    rule: Rule
    H: Pointer  # The Jacobian, (m, n).
    A: Pointer  # H P.
    V: Pointer  # The factor of the update in waiting, (m, n).
    S: Pointer  # H P Hᵀ, (m, m).
    R: Pointer


@stage
def filter_of(weights: Array, P: Array, m: int, rule: Rule, scratch: Array) -> FullFilter:
    """`scratch` holds `plan.full_work(m, n)` doubles."""
    n, H = len(weights), aligned(scalars(scratch))
    A, V, S = H + m * n, H + 2 * m * n, H + 3 * m * n
    return FullFilter(scalars(weights), scalars(P), n, m, rule, H, A, V, S, S + m * m)


@stage
def guard(P: Pointer, n: int, max_variance: float, p: Pointer) -> int:
    """Halve each variance above the limit, by P -= P[:,j] P[j,:] / (2 P[j,j]). Counts them."""
    actions = 0
    for j in range(n if max_variance < math.inf else 0):
        if P[j * n + j] > max_variance:
            for i in range(n):
                p[i] = P[max(i, j) * n + min(i, j)]
            dsyr(UPPER, n, -0.5 / p[j], p, 1, P, n)
            actions += 1
    return actions


@routine
def project(f: FullFilter, waiting: int, wanted: int) -> int:
    """Finish the update with V's `waiting` rows, then find A's `wanted` rows. Each is m or 0.

    Returns the guard's actions.
    """
    growth, actions = 1.0 / f.rule.rho, 0
    if waiting:  # Eq. 3: P = (P - c VᵀV) / rho.
        sweep(Pass(f.P, f.n, growth, growth * f.rule.c, f.V, f.H, f.A), waiting, wanted)
        actions = guard(f.P, f.n, f.rule.max_variance, f.V)
    if wanted and (actions or not waiting):
        sweep(Pass(f.P, f.n, 1.0, 0.0, f.V, f.H, f.A), ZERO, wanted)
    return actions


@routine
def absorb(f: FullFilter, e: Pointer) -> None:
    """Given A and S, learn from the error e, which is overwritten. Leaves P's update in waiting."""
    w, P, n, m, rule, _, A, V, S, R = f
    for i in range(m * m):
        R[i] = rule.c * S[i]
    for o in range(m):
        S[o * m + o] += rule.r  # r I + H P Hᵀ
        R[o * m + o] += rule.r  # r I + c H P Hᵀ
    if dposv(UPPER, m, 1, S, m, e, m) or dpotrf(UPPER, m, R, m):
        w[0] = np.nan  # P has overflowed or is indefinite, so the run has diverged.
    dgemv(NO, n, m, 1.0, A, n, e, 1, 1.0, w, 1)  # Eq. 2: w += P Hᵀ S⁻¹ e.
    copy(A, m * n, V)
    dtrsm(RIGHT, UPPER, NO, NO, n, m, 1.0, R, m, V, n)  # So that VᵀV = Aᵀ R⁻¹ A.
    for j in range(n):
        P[j * n + j] *= LOADING


@routine
def measure(f: FullFilter, e: Pointer) -> None:
    """Learn from H and e, once `project` has found A."""
    dgemm(TRANSPOSE, NO, f.m, f.m, f.n, 1.0, f.H, f.n, f.A, f.n, 0.0, f.S, f.m)
    absorb(f, e)


@routine
def linearize(layers: Table, f: FullFilter, x: Pointer, y: Pointer, work: Pointer) -> float:
    """Set H and e for one sample, and leave the columns of U in A. Returns e·e."""
    last = layers[-1]
    pack_weights(layers, f.w, work)
    forward(layers, x, work)
    squares = measure_error(last, y, work)
    differentiate_outputs(last, work)
    if f.rule.bernoulli:
        whiten(last, work)
    collect_columns(layers, f.A, work)
    multiply_factors(layers, f.A, f.H, work)
    return squares


@entry
def correct(rule: Rule, weights: Array, P: Array, H: Array, e: Array, scratch: Array) -> int:
    """One step, given any model's Jacobian and error."""
    f = filter_of(weights, P, len(e), rule, scratch)
    copy(scalars(H), H.size, f.H)
    project(f, ZERO, f.m)
    measure(f, scalars(e))
    return project(f, f.m, ZERO)


@entry
def learn(
    layers: Table,
    course: Course,
    rule: Rule,
    weights: Array,
    P: Array,
    scratch: Array,
    workspace: Array,
) -> tuple[int, int, int]:
    """Take the course's steps. Returns the steps taken, epochs scored and guard actions."""
    work, last = aligned(lanes(workspace)), layers[-1]
    f = filter_of(weights, P, last.neurons, rule, scratch)
    done = scored = actions = ZERO
    while done < len(course.rows):
        x, y = sample(course, done)
        scalars(course.error_sum)[0] += linearize(layers, f, x, y, work)
        actions += project(f, f.m if done else 0, f.m)
        measure(f, scalars(error_of(last, work)))
        done += 1
        if is_scored(course, done, scored):
            scored += 1
            if not score(layers, f.w, course, scored - 1):
                break
    return done, scored, actions + project(f, f.m if done else 0, ZERO)
