"""Gradient descent on e·e / 2, a row at a time: with momentum, or by Adam."""

import math

from hinfsim import Array

from .lanes import ZERO, Pointer, aligned, entry, filled, fma, lanes, routine, scalars, stage, total
from .network import (
    diagonal_of,
    differentiate_outputs,
    error_of,
    forward,
    input_of,
    measure_error,
    pack_weights,
    unpack_weights,
)
from .plan import LANES, Course, Descent, Table
from .rows import is_scored, sample, score


@routine
def descend(
    rule: Descent, k: int, n: int, w: Pointer, gradient: Pointer, m: Pointer, v: Pointer
) -> None:
    """Step k, on n weights in any order. m and v are the gradient's moments."""
    beta1, beta2 = rule.beta1, rule.beta2
    if rule.adaptive:
        rate = rule.rate / (1.0 - beta1 ** float(k))
        correction = 1.0 / (1.0 - beta2 ** float(k))
        for i in range(n):
            g = gradient[i]
            m_i = m[i] = beta1 * m[i] + (1.0 - beta1) * g
            v_i = v[i] = beta2 * v[i] + (1.0 - beta2) * g * g
            w[i] -= rate * m_i / (math.sqrt(correction * v_i) + rule.epsilon)
    else:
        for i in range(n):
            m_i = m[i] = beta1 * m[i] + gradient[i]
            w[i] -= rule.rate * m_i


@stage
def backpropagate_error(layers: Table, work: Pointer, mirror: Pointer) -> None:
    """Fill a second workspace with the derivatives of e·e / 2: by s for z, and by W for W."""
    last = layers[-1]
    for group in range(last.groups):
        mirror[last.z + group] = -error_of(last, work)[group] * diagonal_of(last, work)[group]
    for n in range(len(layers) - 1, -1, -1):
        layer = layers[n]
        x, delta, groups = input_of(layer, work), mirror + layer.z, layer.groups
        gradient, stride = mirror + layer.W, layer.w_length
        for group in range(groups):
            part = delta[group]
            for j in range(layer.fan_in):
                gradient[j * stride + group] = part * x[j]
        if n == 0:
            break
        below, W = layers[n - 1], work + layer.W + layer.bias * stride
        for j in range(layer.inputs):
            part = filled(work, 0.0)
            for group in range(groups):
                part = fma(W[j * stride + group], delta[group], part)
            scalars(mirror + below.z)[j] = total(part)
        for group in range(below.groups):
            part, z = mirror[below.z + group], work[below.z + group]
            if n + 1 < len(layers) and layers[n + 1].residual:
                part += mirror[layers[n + 1].z + group]
            mirror[below.z + group] = part * below.slope * z * (1.0 - z) if below.sigmoid else part


@entry
def correct(rule: Descent, k: int, weights: Array, gradient: Array, m: Array, v: Array) -> None:
    """One step, given any model's gradient."""
    descend(rule, k, len(weights), scalars(weights), scalars(gradient), scalars(m), scalars(v))


@entry
def learn(
    layers: Table,
    course: Course,
    rule: Descent,
    weights: Array,
    first_moment: Array,
    second_moment: Array,
    workspace: Array,
) -> tuple[int, int]:
    """Take the course's steps, in four workspaces. Returns the steps taken and epochs scored."""
    work, last, W, end = aligned(lanes(workspace)), layers[-1], layers[0].W, layers[0].sigma
    mirror, m, v = work + end, work + 2 * end, work + 3 * end
    pack_weights(layers, scalars(weights), work)
    pack_weights(layers, scalars(first_moment), m)
    if rule.adaptive:
        pack_weights(layers, scalars(second_moment), v)
    for i in range(end):
        mirror[i] = 0.0
    done = scored = ZERO
    while done < len(course.rows):
        x, y = sample(course, done)
        done += 1
        forward(layers, x, work)
        scalars(course.error_sum)[0] += measure_error(last, y, work)
        differentiate_outputs(last, work)
        backpropagate_error(layers, work, mirror)
        w, gradient, n = scalars(work + W), scalars(mirror + W), (end - W) * LANES
        descend(rule, course.step + done, n, w, gradient, scalars(m + W), scalars(v + W))
        if is_scored(course, done, scored):
            scored += 1
            unpack_weights(layers, scalars(weights), work)
            if not score(layers, scalars(weights), course, scored - 1):
                break
    unpack_weights(layers, scalars(weights), work)
    unpack_weights(layers, scalars(first_moment), m)
    if rule.adaptive:
        unpack_weights(layers, scalars(second_moment), v)
    return done, scored
