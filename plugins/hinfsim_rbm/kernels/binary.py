"""Matrix products with a boolean factor, which need no multiplications."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hinfsim import Array
from hinfsim.jit import kernel

u64 = np.uint64

STRIP = 64  # Output columns in one pass: their sums stay in registers.
TABLES = 8  # Bytes of H in one pass: their tables stay in the core's cache.
CACHE_LINE = 64


def binary_product(H: Array, W: Array, out: Array) -> None:
    """out ← H @ W.T for boolean H."""
    rows, hidden = H.shape
    if rows <= 64:  # OpenBLAS is up to twice as fast this way round.
        out[:] = (W @ H.astype(W.dtype).T).T
    elif rows < 1024 or hidden < 8 * TABLES or len(W) < STRIP:  # Tables would not repay.
        np.matmul(H.astype(W.dtype), W.T, out=out)
    else:
        _four_russians(H, W, out)


def _four_russians(H: Array, W: Array, out: Array) -> None:
    """With all 256 sums of each eight columns of W in a table, a byte of H costs one addition."""
    rows, hidden = H.shape
    passes = -(-hidden // (8 * TABLES))
    codes = np.zeros((rows, passes * TABLES), np.uint8)
    codes[:, : -(-hidden // 8)] = np.packbits(H, axis=1, bitorder="little")
    codes = codes.reshape(rows, passes, TABLES).swapaxes(0, 1).copy()
    _sum_by_tables(codes, W, _strips((TABLES, 256), W.dtype), _strips((rows,), W.dtype), out)


def _strips(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Zeroed strips that start on cache lines, since a load across two costs double."""
    size = int(np.prod(shape)) * STRIP * dtype.itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(*shape, STRIP)


@kernel()
def _sum_by_tables(codes: Array, W: Array, tables: Array, sums: Array, out: Array) -> None:
    for left in range(0, len(W), STRIP):
        strip = W[left : left + STRIP]
        sums.fill(0)
        for part in range(len(codes)):
            _tabulate(strip, part * 8 * TABLES, tables)
            for n in range(len(out)):
                _add_entries(sums[n], tables, codes[part, n])
        for n in range(len(out)):
            row = out[n, left:]
            for i in range(len(strip)):
                row[i] = sums[n, i]


@kernel()
def _tabulate(strip: Array, first: int, tables: Array) -> None:
    """tables[t, code] ← the sum of the columns first + 8t + bit, over the bits set in code."""
    for j in range(min(8 * TABLES, strip.shape[1] - first)):
        table, bit = tables[j // 8], 1 << j % 8
        for i in range(len(strip)):
            table[bit, i] = strip[i, first + j]
        column, with_bit = table[bit], table[bit:]
        for code in range(1, bit):
            for i in range(STRIP):
                with_bit[code, i] = table[code, i] + column[i]


@intrinsic
def _add_entries(_: Any, total: Any, tables: Any, codes: Any) -> Any:
    """total += Σₜ tables[t, codes[t]], in explicit vectors: numba would store each partial sum."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        total_at, tables_at, codes_at = (
            context.make_array(kind)(context, builder, argument).data
            for kind, argument in zip(signature.args, arguments, strict=True)
        )
        index = ir.IntType(64)
        strip = ir.VectorType(context.get_value_type(total.dtype), STRIP).as_pointer()
        total_at, tables_at = builder.bitcast(total_at, strip), builder.bitcast(tables_at, strip)
        value = builder.load(total_at, align=CACHE_LINE)
        for t in range(TABLES):
            code = builder.zext(builder.load(builder.gep(codes_at, [index(t)])), index)
            entry = builder.gep(tables_at, [builder.add(code, index(256 * t))])
            value = builder.fadd(value, builder.load(entry, align=CACHE_LINE))
        builder.store(value, total_at, align=CACHE_LINE)

    return types.none(total, tables, codes), generate


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


@kernel()
def binary_gram(H: Array, out: Array) -> None:
    """out ← H.T @ H for boolean H, by counting common bits in words of 64 rows."""
    rows, hidden = H.shape
    words = np.zeros(((rows + 63) // 64, hidden), u64)
    for n in range(rows):
        for j in range(hidden):
            words[n // 64, j] |= u64(H[n, j]) << u64(n % 64)
    counts = np.empty(hidden, u64)
    for j in range(hidden):
        counts.fill(0)
        for word in words:
            own = word[j]
            for k in range(hidden):
                counts[k] += _count_bits(own & word[k])
        for k in range(hidden):
            out[j, k] = counts[k]
