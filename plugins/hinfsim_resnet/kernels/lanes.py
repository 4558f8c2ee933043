"""Explicit vectors of doubles for numba, since LLVM does not vectorise loops of five or six.

A vector supports + - * / and `fma`, where a scalar operand stands for itself in every lane.
`scalars(p)`, `lanes(p)` and `wide(p)` point at an array, or where another pointer does, and read
and write 1, LANES or WIDE doubles per index. LLVM splits the vectors to suit the machine. It
reorders and fuses nothing by itself, so an expression has the same bits wherever it is inlined.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hinfsim.jit import kernel

from .plan import LANES, WIDE

# Names for the annotations of compiled code, which only numba can check.
type Vector = Any
type Pointer = Any

# Compiled code allocates nothing, so it counts no references. Python calls entries only; kernels
# call routines, and stages are inlined into them.
entry = kernel(_nrt=False, no_cfunc_wrapper=True)
routine = kernel(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True)
stage = kernel(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True, forceinline=True)

# Not a literal, because numba compiles a callee again for each literal that it is passed.
ZERO = cast(int, np.int64(0))

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)


class VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"vector{width}")


class PointerType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        self.item = VectorType(width) if width > 1 else types.float64
        super().__init__(f"pointer{width}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(DOUBLE, vector.width))


@register_model(PointerType)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pointer: PointerType) -> None:
        super().__init__(manager, pointer, DOUBLE.as_pointer())


def _splat(builder: Any, value: Any, width: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, width)(None))


def _call(builder: Any, name: str, returns: Any, args: list[Any], **options: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **options)


def _lanes_where(builder: Any, comparison: str, bound: Any, width: int) -> Any:
    numbers = ir.VectorType(INT64, width)(list(range(width)))
    return builder.icmp_signed(comparison, numbers, _splat(builder, bound, width))


# Pointers


def _pointer_maker(width: int) -> Any:
    @intrinsic
    def point(_: Any, source: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            if isinstance(source, PointerType):
                return args[0]
            return context.make_array(source)(context, builder, args[0]).data

        is_flat = isinstance(source, types.Array) and source.layout == "C"
        if isinstance(source, PointerType) or (is_flat and source.dtype == types.float64):
            return PointerType(width)(source), emit
        return None

    return point


scalars, lanes, wide = map(_pointer_maker, [1, LANES, WIDE])


@intrinsic
def like(_: Any, model: Any, p: Any) -> Any:
    """A pointer to where p points, with items as wide as those of `model`."""
    return model(model, p), lambda _, __, ___, args: args[1]


@intrinsic(prefer_literal=True)
def registers(_: Any, model: Any, count: Any) -> Any:
    """Room for a constant count of items like `model`'s. Unrolled loops keep them in registers."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        room = ir.ArrayType(context.get_value_type(model.item), count.literal_value)
        return builder.bitcast(cgutils.alloca_once(builder, room), DOUBLE.as_pointer())

    return model(model, count), emit


def _advance(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    return builder.gep(args[0], [builder.mul(index, INT64(signature.args[0].width))], inbounds=True)


def _item_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    item = context.get_value_type(signature.args[0].item)
    return builder.bitcast(_advance(context, builder, signature, args), item.as_pointer())


@type_callable(operator.getitem)
def _type_getitem(_: Any) -> Any:
    return lambda p, index: p.item if isinstance(p, PointerType) else None


@lower_builtin(operator.getitem, PointerType, types.Integer)
def _getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_item_address(context, builder, signature, args), align=8)


@type_callable(operator.setitem)
def _type_setitem(_: Any) -> Any:
    return lambda p, index, value: types.none if isinstance(p, PointerType) else None


@lower_builtin(operator.setitem, PointerType, types.Integer, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    width = signature.args[0].width
    value = _splat(builder, args[2], width) if width > 1 else args[2]
    builder.store(value, _item_address(context, builder, signature, args), align=8)
    return context.get_dummy_value()


for _add in (operator.add, operator.iadd):
    type_callable(_add)(lambda _: lambda p, index: p if isinstance(p, PointerType) else None)
    lower_builtin(_add, PointerType, types.Integer)(_advance)


@intrinsic
def load_first(_: Any, p: Any, count: Any) -> Any:
    """p[0], reading only its first `count` lanes. The others are zero."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        vector = context.get_value_type(p.item)
        address = builder.bitcast(args[0], vector.as_pointer())
        mask = _lanes_where(builder, "<", args[1], p.width)
        name = f"llvm.masked.load.v{p.width}f64.p0v{p.width}f64"
        return _call(builder, name, vector, [address, INT32(8), mask, vector(None)])

    return p.item(p, types.int64), emit


@intrinsic
def store_first(_: Any, p: Any, count: Any, value: Any) -> Any:
    """p[0] = value, writing only its first `count` lanes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = builder.bitcast(args[0], args[2].type.as_pointer())
        mask = _lanes_where(builder, "<", args[1], p.width)
        name = f"llvm.masked.store.v{p.width}f64.p0v{p.width}f64"
        _call(builder, name, ir.VoidType(), [args[2], address, INT32(8), mask])

    return types.none(p, types.int64, p.item), emit


@intrinsic
def prefetch(_: Any, p: Any) -> Any:
    """Ask for the cache line at p, to write to it soon. Any address is safe."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = builder.bitcast(args[0], ir.IntType(8).as_pointer())
        _call(builder, "llvm.prefetch.p0i8", ir.VoidType(), [address, INT32(1), INT32(3), INT32(1)])

    return types.none(p), emit


@intrinsic
def transpose_square(
    _: Any, source: Any, source_stride: Any, target: Any, target_stride: Any
) -> Any:
    """Copy LANES rows of LANES doubles into as many columns. The strides are between rows."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def row(start: Any, stride: Any, i: int) -> Any:
            address = builder.gep(start, [builder.mul(stride, INT64(i))])
            return builder.bitcast(address, ir.VectorType(DOUBLE, LANES).as_pointer())

        half, indices = LANES // 2, ir.VectorType(INT32, LANES)
        riffles = [indices([k // 2 + k % 2 * LANES + i for k in range(LANES)]) for i in (0, half)]
        rows = [builder.load(row(args[0], args[1], i), align=8) for i in range(LANES)]
        for _ in range(half.bit_length()):  # log₂ LANES perfect shuffles make a transpose.
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, riffle) for a, b in pairs for riffle in riffles]
        for i, vector in enumerate(rows):
            builder.store(vector, row(args[2], args[3], i), align=8)

    return types.none(source, types.int64, target, types.int64), emit


# Arithmetic


def _widest(*operands: Any) -> VectorType | None:
    return next((kind for kind in operands if isinstance(kind, VectorType)), None)


def _lanewise(emit_vectors: Callable[..., Any]) -> Callable[..., Any]:
    """Make a lowering from a function of vectors only, by spreading the scalar operands."""

    def emit(_: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = signature.return_type.width
        return emit_vectors(builder, *(_splat(builder, arg, width) for arg in args))

    return emit


def _define(function: Any, emit_vectors: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: _widest(a, b))
    for kinds in [(VectorType, VectorType), (VectorType, types.Float), (types.Float, VectorType)]:
        lower_builtin(function, *kinds)(_lanewise(emit_vectors))


for _name, _method in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), getattr(ir.IRBuilder, _method))
    _define(getattr(operator, "i" + _name), getattr(ir.IRBuilder, _method))

type_callable(operator.neg)(lambda _: lambda a: _widest(a))
lower_builtin(operator.neg, VectorType)(_lanewise(ir.IRBuilder.fneg))


def _llvm(name: str) -> Callable[..., Any]:
    return _lanewise(
        lambda builder, *v: _call(builder, f"llvm.{name}.v{v[0].type.count}f64", v[0].type, [*v])
    )


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c, with one rounding where the machine can."""
    return _widest(a, b, c)(a, b, c), _llvm("fmuladd")  # type: ignore[misc]


@intrinsic
def root(_: Any, a: Any) -> Any:
    return a(a), _llvm("sqrt")


@intrinsic
def if_above(_: Any, a: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if a > bound, else `otherwise`. A NaN is above nothing."""

    def emit(builder: Any, a: Any, bound: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, bound), then, otherwise)

    return _widest(a, bound)(a, bound, then, otherwise), _lanewise(emit)  # type: ignore[misc]


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """In each lane, the larger of a and b; b if either is NaN."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), a, b)

    return _widest(a, b)(a, b), _lanewise(emit)  # type: ignore[misc]


@intrinsic
def power_of_two(_: Any, shifted: Any) -> Any:
    """2^k, given a double whose lowest bits hold the whole number k."""

    def emit(builder: Any, shifted: Any) -> Any:
        bits = ir.VectorType(INT64, shifted.type.count)
        exponent = builder.add(builder.bitcast(shifted, bits), bits(1023))
        return builder.bitcast(builder.shl(exponent, bits(52)), shifted.type)

    return shifted(shifted), _lanewise(emit)


# Across the lanes


@intrinsic
def filled(_: Any, p: Any, value: Any) -> Any:
    """A vector as wide as the items of p, with `value` in every lane."""
    return p.item(p, value), lambda _, builder, __, args: _splat(builder, args[1], p.width)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, by repeated halving."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        rest = args[0]
        while half := rest.type.count // 2:
            low, high = (ir.VectorType(INT32, half)([*range(i, i + half)]) for i in (0, half))
            rest = builder.fadd(*(builder.shuffle_vector(rest, rest, i) for i in (low, high)))
        return builder.extract_element(rest, INT32(0))

    return types.float64(vector), emit


@intrinsic
def count_above(_: Any, vector: Any, bound: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], _splat(builder, args[1], vector.width))
        return builder.zext(builder.ctpop(builder.bitcast(above, ir.IntType(vector.width))), INT64)

    return types.int64(vector, types.float64), emit


@intrinsic
def first_lanes(_: Any, vector: Any, count: Any) -> Any:
    """The vector with zero in every lane from `count` on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        mask = _lanes_where(builder, "<", args[1], vector.width)
        return builder.select(mask, args[0], args[0].type(None))

    return vector(vector, types.int64), emit


@intrinsic
def with_lane(_: Any, vector: Any, lane: Any, value: Any) -> Any:
    """The vector with `value` in one lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        mask = _lanes_where(builder, "==", args[1], vector.width)
        return builder.select(mask, _splat(builder, args[2], vector.width), args[0])

    return vector(vector, types.int64, types.float64), emit


@intrinsic
def aligned(_: Any, p: Any) -> Any:
    """The first address from p on that starts a cache line."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        gap = builder.and_(builder.neg(builder.ptrtoint(args[0], INT64)), INT64(63))
        return builder.gep(args[0], [builder.lshr(gap, INT64(3))])

    return p(p), emit
