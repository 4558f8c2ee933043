"""g-EHF (eq. 2 to 5): one covariance P over all n weights, updated in place.

P is C-ordered, and only its lower triangle is read or written. H and A = H P have a row for each
of the m outputs. BLAS sees all three transposed.
"""

import numpy as np

from hinfsim import Array

from .blas import (
    LEFT,
    NO,
    RIGHT,
    TRANSPOSE,
    UPPER,
    dgemm,
    dgemv,
    dposv,
    dpotrf,
    dsymm,
    dsymv,
    dsyrk,
    dtrsm,
)
from .derivatives import collect_columns, multiply_factors
from .lanes import ZERO, Pointer, aligned, entry, fma, lanes, routine, scalars, stage
from .network import differentiate_outputs, error_of, forward, measure_error, pack_weights, whiten
from .plan import LANES, LOADING, Course, Rule, Table
from .rows import is_scored, sample, score

# Up to this many outputs, passes over P beat BLAS's matrix products, which first copy it.
FEW_OUTPUTS = 3


@routine
def downdate(P: Pointer, n: int, growth: float, k: float, p: Pointer) -> None:
    """P = growth · P - k p pᵀ. BLAS would take two passes for this."""
    for i in range(n):
        row, q, whole = P + i * n, -k * p[i], (i + 1) // LANES
        for j in range(whole):
            lanes(row)[j] = fma(q, lanes(p)[j], growth * lanes(row)[j])
        for j in range(whole * LANES, i + 1):
            row[j] = q * p[j] + growth * row[j]


@stage
def guard(P: Pointer, n: int, max_variance: float, p: Pointer) -> int:
    """Halve each variance above the limit, by P -= P[:,j] P[j,:] / (2 P[j,j]). Counts them."""
    actions = 0
    for j in range(n):
        if P[j * n + j] > max_variance:
            for i in range(n):
                p[i] = P[max(i, j) * n + min(i, j)]
            downdate(P, n, 1.0, 0.5 / p[j], p)
            actions += 1
    return actions


@routine
def measure(
    P: Pointer, w: Pointer, n: int, H: Pointer, e: Pointer, m: int, rule: Rule, scratch: Pointer
) -> int:
    """Learn from the error e, which is overwritten. Returns the number of guard actions.

    `scratch` holds m (n + 2 m) doubles.
    """
    A, S = scratch, scratch + m * n
    if m <= FEW_OUTPUTS:
        for o in range(m):
            dsymv(UPPER, n, 1.0, P, n, H + o * n, 1, 0.0, A + o * n, 1)
    else:
        dsymm(LEFT, UPPER, n, m, 1.0, P, n, H, n, 0.0, A, n)
    dgemm(TRANSPOSE, NO, m, m, n, 1.0, H, n, A, n, 0.0, S, m)
    return absorb(P, w, n, e, m, rule, scratch)


@routine
def absorb(P: Pointer, w: Pointer, n: int, e: Pointer, m: int, rule: Rule, scratch: Pointer) -> int:
    """The rest of `measure`, once `scratch` starts with A = H P and S = H P Hᵀ."""
    A, S, R = scratch, scratch + m * n, scratch + m * (n + m)
    for i in range(m * m):
        R[i] = rule.c * S[i]
    for o in range(m):
        S[o * m + o] += rule.r  # r I + H P Hᵀ
        R[o * m + o] += rule.r  # r I + c H P Hᵀ
    if dposv(UPPER, m, 1, S, m, e, m) or dpotrf(UPPER, m, R, m):
        w[0] = np.nan  # P has overflowed or is indefinite, so the run has diverged.
        return 0
    dgemv(NO, n, m, 1.0, A, n, e, 1, 1.0, w, 1)  # Eq. 2: w += P Hᵀ S⁻¹ e.

    # Eq. 3, as P = (P - c Aᵀ R⁻¹ A) / rho, with R's Cholesky factor divided out of A.
    dtrsm(RIGHT, UPPER, NO, NO, n, m, 1.0, R, m, A, n)
    growth = 1.0 / rule.rho
    for j in range(n):
        P[j * n + j] *= LOADING
    if m <= FEW_OUTPUTS:
        for o in range(m):
            downdate(P, n, growth if o == 0 else 1.0, growth * rule.c, A + o * n)
    else:
        dsyrk(UPPER, NO, n, m, -growth * rule.c, A, n, growth, P, n)
    return guard(P, n, rule.max_variance, A)


@entry
def correct(rule: Rule, weights: Array, P: Array, H: Array, e: Array, scratch: Array) -> int:
    """One step, given any model's Jacobian and error."""
    w, n, m = scalars(weights), len(weights), len(e)
    return measure(scalars(P), w, n, scalars(H), scalars(e), m, rule, scalars(scratch))


@entry
def learn(
    layers: Table,
    course: Course,
    rule: Rule,
    weights: Array,
    P: Array,
    H: Array,
    scratch: Array,
    workspace: Array,
) -> tuple[int, int, int]:
    """Take the course's steps. Returns the steps taken, epochs scored and guard actions."""
    work, last, w = aligned(lanes(workspace)), layers[-1], scalars(weights)
    m, n = H.shape
    done = scored = actions = ZERO
    while done < len(course.rows):
        x, y = sample(course, done)
        done += 1
        pack_weights(layers, w, work)
        forward(layers, x, work)
        scalars(course.error_sum)[0] += measure_error(last, y, work)
        differentiate_outputs(last, work)
        if rule.bernoulli:
            whiten(last, work)
        collect_columns(layers, scalars(scratch), work)
        multiply_factors(layers, scalars(scratch), scalars(H), work)
        e = scalars(error_of(last, work))
        actions += measure(scalars(P), w, n, scalars(H), e, m, rule, scalars(scratch))
        if is_scored(course, done, scored):
            scored += 1
            if not score(layers, w, course, scored - 1):
                break
    return done, scored, actions
