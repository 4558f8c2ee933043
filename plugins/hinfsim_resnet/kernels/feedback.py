"""A series with the network's own outputs fed back: the free run, and learning through it.

The first `fed` inputs are the latest outputs, newest first. G has a row for each: its derivative
by the weights. The Jacobian of the next output is then ∂f/∂w + Σ_j ∂f/∂x_j · G_j.
"""

from hinfsim import Array

from .derivatives import copy
from .full import FullFilter, filter_of, linearize, measure, project
from .lanes import ZERO, Pointer, aligned, entry, lanes, scalars, stage
from .network import error_of, forward, pack_weights
from .plan import Course, Row, Rule, Table
from .rows import is_scored, sample, score

# Beyond this, the model amplifies its own errors so much that its past says nothing useful.
LARGEST_DERIVATIVE = 1e6


@stage
def push(newest: Pointer, count: int, history: Pointer, length: int) -> None:
    """Put `count` values at the front of a history, which drops its oldest."""
    for i in range(length - 1, count - 1, -1):
        history[i] = history[i - count]
    copy(newest, count, history)


@stage
def add_history(first: Row, f: FullFilter, G: Pointer, fed: int) -> None:
    """H += ∂f/∂x · G, while A starts with the first layer's columns of U."""
    H, u, m, n = f.H, f.A, f.m, f.n
    for o in range(m):
        for j in range(fed):
            slope = 0.0
            for i in range(first.neurons):
                slope += u[i * m + o] * f.w[i * first.fan_in + first.bias + j]
            for a in range(n):
                H[o * n + a] += slope * G[j * n + a]


@stage
def follow(x: Pointer, G: Pointer, fed: int, w: Pointer, before: Pointer, n: int) -> bool:
    """Move the fed-back outputs by G Δw, as if the new weights had made them.

    Returns whether G is still of use.
    """
    largest = 0.0
    for j in range(fed):
        shift = 0.0
        for a in range(n):
            shift += G[j * n + a] * (w[a] - before[a])
            largest = max(largest, abs(G[j * n + a]))
        x[j] += shift
    return largest < LARGEST_DERIVATIVE


@stage
def restart(recorded: Pointer, x: Pointer, G: Pointer, fed: int, n: int) -> None:
    copy(recorded, fed, x)
    for i in range(fed * n):
        G[i] = 0.0


@entry
def learn(
    layers: Table,
    course: Course,
    rule: Rule,
    weights: Array,
    P: Array,
    scratch: Array,
    workspace: Array,
    inputs: Array,
    derivatives: Array,
    earlier: Array,
) -> tuple[int, int, int]:
    """Like `full.learn`. `inputs` and `derivatives` are x and G; `earlier` is scratch for w."""
    work, last = aligned(lanes(workspace)), layers[-1]
    f = filter_of(weights, P, last.neurons, rule, scratch)
    x, G, before = scalars(inputs), scalars(derivatives), scalars(earlier)
    m, n, fed = f.m, f.n, len(derivatives)
    done = scored = actions = ZERO
    while done < len(course.rows):
        recorded, y = sample(course, done)
        if course.rows[done] == 0:
            restart(recorded, x, G, fed, n)
        copy(recorded + fed, len(inputs) - fed, x + fed)
        scalars(course.error_sum)[0] += linearize(layers, f, x, y, work)
        add_history(layers[0], f, G, fed)
        push(scalars(work + last.z), m, x, fed)
        push(f.H, m * n, G, fed * n)
        copy(f.w, n, before)
        actions += project(f, f.m if done else 0, f.m)
        measure(f, scalars(error_of(last, work)))
        if not follow(x, G, fed, f.w, before, n):
            restart(recorded, x, G, fed, n)
            push(y, m, x, fed)
        done += 1
        if is_scored(course, done, scored):
            scored += 1
            if not score(layers, f.w, course, scored - 1):
                break
    return done, scored, actions + project(f, f.m if done else 0, ZERO)


@entry
def simulate(
    layers: Table, weights: Array, X: Array, fed: int, Y: Array, inputs: Array, workspace: Array
) -> None:
    """Write the free run to Y. Only the first row's lagged targets are read."""
    work, last, x = aligned(lanes(workspace)), layers[-1], scalars(inputs)
    width, m = X.shape[1], last.neurons
    pack_weights(layers, scalars(weights), work)
    for t in range(len(X)):
        kept = fed if t else 0
        copy(scalars(X) + t * width + kept, width - kept, x + kept)
        forward(layers, x, work)
        copy(scalars(work + last.z), m, scalars(Y) + t * m)
        push(scalars(work + last.z), min(m, fed), x, fed)
