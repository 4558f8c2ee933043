"""The two uses of a full covariance P, in one pass over it: an update, and then m products.

P is C-ordered, and only its lower triangle is read or written. The update's V has `rank` rows, and
H and A have m. Either count may be 0. BLAS sees all four matrices transposed.
"""

from typing import NamedTuple

from .blas import LEFT, NO, UPPER, dsymm, dsyrk
from .lanes import (
    ZERO,
    Pointer,
    first_lanes,
    fma,
    lanes,
    load_first,
    registers,
    routine,
    stage,
    store_first,
    total,
    with_lane,
)
from .plan import LANES

FEW_OUTPUTS = 8  # Up to here, one pass beats BLAS's two matrix products, which first copy P.
ONE, TWO, THREE = ZERO + 1, ZERO + 2, ZERO + 3  # Like ZERO, not literals.
BAND = 4  # Rows that share each load of V, H and A. It divides LANES.
ROOM = BAND * FEW_OUTPUTS


class Pass(NamedTuple):
    """P = growth · P - k VᵀV, and then A = H P."""

    P: Pointer
    n: int
    growth: float
    k: float
    V: Pointer
    H: Pointer
    A: Pointer


@stage
def sweep_band(task: Pass, rank: int, m: int, i: int, rows: int) -> None:
    """Sweep the rows from i on. They begin A's columns from i on, and add to those before."""
    P, n, growth, k, V, H, A = task
    q, x = registers(P, ROOM), registers(P, ROOM)
    entries, sums = registers(lanes(P), ROOM), registers(lanes(P), ROOM)
    for r in range(rows):
        for o in range(rank):
            q[o * rows + r] = -k * V[o * n + i + r]
        for o in range(m):
            x[o * rows + r], sums[o * rows + r] = H[o * n + i + r], 0.0

    edge, lane = divmod(i, LANES)
    for j in range(edge):
        for r in range(rows):
            entries[r] = growth * lanes(P + (i + r) * n)[j]
        for o in range(rank):
            for r in range(rows):
                entries[r] = fma(q[o * rows + r], lanes(V + o * n)[j], entries[r])
        if rank:
            for r in range(rows):
                lanes(P + (i + r) * n)[j] = entries[r]
        for o in range(m):
            h, a = lanes(H + o * n)[j], lanes(A + o * n)[j]
            for r in range(rows):  # Each entry stands for its mirror image too.
                sums[o * rows + r] = fma(entries[r], h, sums[o * rows + r])
                a = fma(entries[r], x[o * rows + r], a)
            lanes(A + o * n)[j] = a

    for r in range(rows):  # The same for each row's last vector, which ends at the diagonal.
        row, count = lanes(P + (i + r) * n) + edge, lane + r + 1
        entry = growth * load_first(row, count)
        for o in range(rank):
            entry = fma(q[o * rows + r], load_first(lanes(V + o * n) + edge, count), entry)
        store_first(row, count, entry)
        entries[r] = first_lanes(entry, count)
    for o in range(m):
        h = load_first(lanes(H + o * n) + edge, lane + rows)
        a = load_first(lanes(A + o * n) + edge, lane)
        for r in range(rows):
            a = fma(entries[r], x[o * rows + r], a)
            a = with_lane(a, lane + r, total(fma(entries[r], h, sums[o * rows + r])))
        store_first(lanes(A + o * n) + edge, lane + rows, a)


@routine
def sweep(task: Pass, rank: int, m: int) -> None:
    P, n, growth, k, V, H, A = task
    if max(rank, m) > FEW_OUTPUTS:
        dsyrk(UPPER, NO, n, rank, -k, V, n, growth, P, n)
        dsymm(LEFT, UPPER, n, m, 1.0, P, n, H, n, 0.0, A, n)
        return
    whole = n - n % BAND
    for i in range(0, whole, BAND):
        if rank == m == 1:  # With the counts known, a band's sums stay in registers.
            sweep_band(task, ONE, ONE, i, BAND)
        elif rank == 0 and m == 1:
            sweep_band(task, ZERO, ONE, i, BAND)
        elif rank == 1 and m == 0:
            sweep_band(task, ONE, ZERO, i, BAND)
        elif rank == m == 2:
            sweep_band(task, TWO, TWO, i, BAND)
        elif rank == m == 3:
            sweep_band(task, THREE, THREE, i, BAND)
        else:
            sweep_band(task, rank, m, i, BAND)
    for i in range(whole, n):
        sweep_band(task, rank, m, i, 1)
