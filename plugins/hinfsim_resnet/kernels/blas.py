"""SciPy's BLAS and LAPACK, callable from compiled code that numba can cache."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from .lanes import INT32, PointerType

BYTE = ir.IntType(8)

# Fortran's one-letter options. A C-ordered lower triangle is Fortran's upper one.
LEFT, RIGHT, UPPER, NO, TRANSPOSE = map(ord, "LRUNT")


def _bind(library: str, name: str) -> Any:
    """A routine that takes its scalars by value. LAPACK's returns its status, which it omits."""
    symbol = f"hinfsim_{name}"  # A name, unlike an address, holds in the next process too.
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def by_reference(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Integer):  # A letter is the first byte of its code.
                value = builder.trunc(value, INT32)
            if not isinstance(kind, PointerType):
                value = cgutils.alloca_once_value(builder, value)
            return builder.bitcast(value, BYTE.as_pointer())

        status = cgutils.alloca_once_value(builder, INT32(0))
        values = cgutils.unpack_tuple(builder, args[0])
        pointers = [*map(by_reference, signature.args[0], values, strict=True)]
        if library == "lapack":
            pointers.append(builder.bitcast(status, BYTE.as_pointer()))
        kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), pointers)
        return builder.load(status)

    @intrinsic
    def call(_: Any, *args: Any) -> Any:
        return types.int32(types.StarArgTuple.from_types(args)), emit

    return call


dgemm, dgemv = _bind("blas", "dgemm"), _bind("blas", "dgemv")
dsymm, dtrsm = _bind("blas", "dsymm"), _bind("blas", "dtrsm")
dsyr, dsyrk = _bind("blas", "dsyr"), _bind("blas", "dsyrk")
dposv, dpotrf = _bind("lapack", "dposv"), _bind("lapack", "dpotrf")
