"""l-EHF and l-EHHF (Fig. 4 and 5): one Σ per neuron, eight neurons to a vector.

A step's update of Σ waits until the next step multiplies by Σ, so that Σ is read once a step. The
arithmetic is the same whenever it is done, so the end of a span changes no bit. A group keeps in
the workspace: k, alpha, psi, the direction p of the update in waiting, and Σ's lower triangle.
"""

import numpy as np

from hinfsim import Array

from .lanes import (
    ZERO,
    Pointer,
    Vector,
    aligned,
    count_above,
    entry,
    filled,
    fma,
    if_above,
    lanes,
    larger,
    like,
    load_first,
    prefetch,
    routine,
    scalars,
    stage,
    store_first,
    total,
    wide,
    with_lane,
)
from .network import (
    backpropagate,
    diagonal_of,
    differentiate_outputs,
    error_of,
    forward,
    input_of,
    measure_error,
    pack_weights,
    unpack_weights,
    whiten,
)
from .plan import LANES, LOADING, WIDE, Course, Row, Rule, Table
from .rows import is_scored, sample, score

type Scales = tuple[float, float]  # What an update multiplies Σ by: off the diagonal, and on it.
UNSCALED = 1.0, 1.0

K, ALPHA, PSI = 0, 1, 2
LEAST_NOISE = 1e-12
AHEAD = 64  # Entries of Σ between the end of the rows in hand and those being fetched.
TILE = 32  # Entries of Σ packed at a time, so that a wide layer is read and written in cache.


@stage
def parts_of(layer: Row, group: int, work: Pointer) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    block = work + layer.sigma + group * layer.sigma_length
    psi = block + PSI
    return block, psi, psi + layer.fan_in, psi + 2 * layer.fan_in


@stage
def sweep(
    sigma: Pointer, m: int, k: Vector, p: Pointer, scales: Scales, x: Pointer, psi: Pointer
) -> Vector:
    """Σ = Σ / rho - k p pᵀ (eq. 40), then psi = Σ x (eq. 41). Returns the largest variance."""
    growth, diagonal_growth = scales
    largest = filled(sigma, 0.0)
    if m % 2:
        largest = sigma[0] = fma(-k * p[0], p[0], diagonal_growth * sigma[0])
        psi[0] = largest * x[0]
    for i in range(m % 2, m, 2):  # Rows a and b share each load of p, x and psi.
        row_a = sigma + i * (i + 1) // 2
        row_b = row_a + i + 1
        ahead = row_b + i + AHEAD
        q_a, q_b, x_a, x_b = -k * p[i], -k * p[i + 1], x[i], x[i + 1]
        aa = row_a[i] = fma(q_a, p[i], diagonal_growth * row_a[i])
        ba = row_b[i] = fma(q_b, p[i], growth * row_b[i])
        bb = row_b[i + 1] = fma(q_b, p[i + 1], diagonal_growth * row_b[i + 1])
        psi_a, psi_b = fma(aa, x_a, ba * x_b), fma(ba, x_a, bb * x_b)
        for j in range(i):
            prefetch(ahead + 2 * j)
            prefetch(ahead + 2 * j + 1)
            p_j, x_j = p[j], x[j]
            a = row_a[j] = fma(q_a, p_j, growth * row_a[j])
            b = row_b[j] = fma(q_b, p_j, growth * row_b[j])
            psi_a, psi_b = fma(a, x_j, psi_a), fma(b, x_j, psi_b)
            psi[j] = fma(b, x_b, fma(a, x_a, psi[j]))
        psi[i], psi[i + 1] = psi_a, psi_b
        largest = larger(larger(aa, bb), largest)
    return largest


@routine
def next_excess(sigma: Pointer, first: int, m: int, max_variance: float, p: Pointer) -> int:
    """The first j from `first` on whose variance is above the limit, with p = Σ[:,j]; or else m."""
    for j in range(first, m):
        if count_above(sigma[j * (j + 3) // 2], max_variance):
            for i in range(m):
                p[i] = sigma[max(i, j) * (max(i, j) + 1) // 2 + min(i, j)]
            return j
    return m


@stage
def project(layers: Table, scales: Scales, max_variance: float, work: Pointer) -> int:
    """Finish the last step's update of every Σ, then find psi and alpha (eq. 37, 41)."""
    actions = 0
    for layer in layers:
        m, x = layer.fan_in, input_of(layer, work)
        for group in range(layer.groups):
            block, psi, p, sigma = parts_of(layer, group, work)
            k, scale, first = block[K], scales, ZERO
            while count_above(sweep(sigma, m, k, p, scale, x, psi), max_variance):
                # The guard halves each such variance once, by Σ -= Σ[:,j] Σ[j,:] / (2 Σ[j,j]).
                j = next_excess(sigma, first, m, max_variance, p)
                if j == m:
                    break
                actions += count_above(p[j], max_variance)
                k, scale, first = if_above(p[j], max_variance, 0.5 / p[j], 0.0), UNSCALED, j + 1
            alpha = filled(work, 0.0)
            for j in range(m):
                alpha = fma(psi[j], x[j], alpha)
            block[ALPHA] = alpha
    return actions


@stage
def update(
    layer: Row,
    group: int,
    g: Vector,
    beta: Vector,
    r: float,
    c: float,
    growth: float,
    work: Pointer,
) -> None:
    """w += g psi (eq. 42), and leave the update of Σ (eq. 40) in waiting."""
    block, psi, p, _ = parts_of(layer, group, work)
    W, stride = work + layer.W + group, layer.w_length
    for j in range(layer.fan_in):
        p[j] = psi_j = psi[j]
        W[j * stride] = fma(g, psi_j, W[j * stride])
    block[K] = growth * c * beta / fma(c * beta, block[ALPHA], r)


@stage
def correct_outputs(last: Row, r: float, c: float, growth: float, work: Pointer) -> None:
    """The last layer. Each u has one entry, so its neurons do not wait for one another."""
    e, diagonal = error_of(last, work), diagonal_of(last, work)
    for group in range(last.groups):
        u, alpha = diagonal[group], parts_of(last, group, work)[0][ALPHA]
        beta = u * u
        g = u * e[group] / fma(alpha, beta, r)
        e[group] = fma(-alpha * g, u, e[group])
        update(last, group, g, beta, r, c, growth, work)


@stage
def correct_hidden(
    layers: Table, r: float, c: float, growth: float, work: Pointer, columns: Pointer, length: int
) -> None:
    """The hidden layers, last to first. Each neuron learns from the error that the others left.

    `columns` is the workspace again, in items of which `length` make a column of U.
    """
    e = like(columns, error_of(layers[-1], work))
    for n in range(len(layers) - 2, -1, -1):
        layer = layers[n]
        u = like(columns, work + layer.U)
        backpropagate(layers, n, work, u, like(columns, work + layers[n + 1].U), length)
        for group in range(layer.groups):
            alphas = scalars(parts_of(layer, group, work)[0] + ALPHA)
            gains = betas = filled(work, 0.0)
            for i in range(min(LANES, layer.neurons - group * LANES)):
                uu, ue = u[0] * u[0], u[0] * e[0]
                for o in range(1, length):
                    uu, ue = fma(u[o], u[o], uu), fma(u[o], e[o], ue)
                alpha, beta = alphas[i], total(uu)  # Eq. 37.
                g = total(ue) * (1.0 / (r + alpha * beta))  # The division need not wait for e.
                for o in range(length):
                    e[o] = fma(u[o] * -alpha, g, e[o])
                gains, betas = with_lane(gains, i, g), with_lane(betas, i, beta)
                u += length
            update(layer, group, gains, betas, r, c, growth, work)


@stage
def correct(layers: Table, r: float, c: float, growth: float, work: Pointer) -> None:
    """Let every neuron learn from e, once `project` has run and the last layer's U is set."""
    last = layers[-1]
    correct_outputs(last, r, c, growth, work)
    if last.u_length == 1:
        correct_hidden(layers, r, c, growth, work, work, 1)
    else:
        correct_hidden(layers, r, c, growth, work, wide(work), last.u_length * LANES // WIDE)


@routine
def move_covariance(layers: Table, covariance: Pointer, work: Pointer, inwards: bool) -> None:
    """Copy the flat Σ into the workspace, with no update in waiting; or back out of it."""
    for layer in layers:
        neurons, triangle = layer.neurons, layer.triangle
        for first in range(0, triangle, TILE):
            for group in range(layer.groups):
                sigma, count = parts_of(layer, group, work)[3], neurons - group * LANES
                flat = covariance + layer.covariance + group * LANES
                for i in range(first, min(first + TILE, triangle)):
                    if inwards:
                        sigma[i] = load_first(lanes(flat + i * neurons), count)
                    else:
                        store_first(lanes(flat + i * neurons), count, sigma[i])
        for group in range(layer.groups):
            block, _, p, _ = parts_of(layer, group, work)
            block[K] = 0.0
            for j in range(layer.fan_in):
                p[j] = 0.0


@entry
def learn(
    layers: Table,
    course: Course,
    rule: Rule,
    weights: Array,
    covariance: Array,
    noise: Array,
    workspace: Array,
) -> tuple[int, int, int]:
    """Take the course's steps. Returns the steps taken, epochs scored and guard actions."""
    work, last, s = aligned(lanes(workspace)), layers[-1], scalars(noise)
    pack_weights(layers, scalars(weights), work)
    move_covariance(layers, scalars(covariance), work, True)
    r, c, growth = rule.r, rule.c, 1.0 / rule.rho
    scales, max_variance = UNSCALED, np.inf  # No update is waiting yet.
    done = scored = actions = ZERO
    steps = len(course.rows)
    while steps:
        x, y = sample(course, min(done, steps - 1))
        if done < steps:
            forward(layers, x, work)
        actions += project(layers, scales, max_variance, work)
        if done == steps:  # That last pass only finished Σ.
            break
        done += 1
        squares = measure_error(last, y, work)
        scalars(course.error_sum)[0] += squares
        if rule.noise_window:  # Fig. 4, kept where its formulas hold.
            s[0] += (squares / last.neurons - s[0]) / min(course.step + done, rule.noise_window)
            r = s[0] = max(s[0], LEAST_NOISE)
            c = max(1.0 - r / (rule.gamma * rule.gamma), 0.0)
        differentiate_outputs(last, work)
        if rule.bernoulli:
            whiten(last, work)
        correct(layers, r, c, growth, work)
        scales, max_variance = (growth, growth * LOADING), rule.max_variance
        if is_scored(course, done, scored):
            unpack_weights(layers, scalars(weights), work)
            steps = steps if score(layers, scalars(weights), course, scored) else done
            scored += 1
    unpack_weights(layers, scalars(weights), work)
    move_covariance(layers, scalars(covariance), work, False)
    return done, scored, actions
