"""Examples as compiled code sees them. A CSR row gets a type that behaves like a dense one.

Public Numba has nothing like the intrinsics here. Without `borrow` a fit takes 1.5 to 4.5 times as
long, and without `prefetch` up to twice as long.
"""

# Numba infers the types here, and an overload's arguments are types, not values.
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

import operator
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    make_attribute_wrapper,
    models,
    overload,
    register_model,
)

INLINE = {"forceinline": True}  # a call would copy every field of every array
REORDER = INLINE | {"fastmath": {"reassoc", "nsz", "contract"}}  # sums vectorise; NaN stays NaN
_CACHE_LINE, _PREFETCHED_BYTES = 64, 1024


class SparseRow(types.Type):
    """`columns` and `values` are the stored entries, and `size` the number of features."""

    def __init__(self, columns, values):
        self.members = [("columns", columns), ("values", values), ("size", types.intp)]
        self.dtype = values.dtype
        super().__init__(f"SparseRow({columns}, {values})")


@register_model(SparseRow)
class _SparseRowModel(models.StructModel):
    def __init__(self, manager, row_type):
        super().__init__(manager, row_type, row_type.members)


for _member in ("columns", "values", "size"):
    make_attribute_wrapper(SparseRow, _member, _member)


@intrinsic
def _sparse_row(_, columns, values, size):
    def build(context, builder, signature, members):
        for member_type, member in zip(signature.args, members, strict=True):
            context.nrt.incref(builder, member_type, member)
        return cgutils.pack_struct(builder, members)

    return SparseRow(columns, values)(columns, values, types.intp), build


@intrinsic
def borrow(_, value):
    """`value` with no reference counts on its arrays, which the caller must keep alive.

    Each count is an atomic instruction, and a step would make dozens.
    """

    def strip(context, builder, kind, item):
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, item)
            array.meminfo = cgutils.get_null_value(array.meminfo.type)
            return array._getvalue()
        if isinstance(kind, types.BaseTuple):
            parts = zip(kind, cgutils.unpack_tuple(builder, item, len(kind)), strict=True)
            return context.make_tuple(builder, kind, [strip(context, builder, *p) for p in parts])
        context.nrt.incref(builder, kind, item)
        return item

    return value(value), lambda context, builder, _, args: strip(context, builder, value, args[0])


@intrinsic
def _prefetch_byte(_, array, offset):
    def build(context, builder, signature, args):
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return types.void(array, types.intp), build


def prefetch(x):
    """Start fetching an example from memory. In a shuffled order the CPU cannot guess it."""


@overload(prefetch, jit_options=INLINE)
def _prefetch(x):
    def dense(x):
        for offset in range(0, min(x.nbytes, _PREFETCHED_BYTES) + _CACHE_LINE, _CACHE_LINE):
            _prefetch_byte(x, offset)

    def sparse(x):
        prefetch(x.columns)
        prefetch(x.values)

    return sparse if isinstance(x, SparseRow) else dense


def example_type(source: Any) -> Any:
    """The Numba type of what `example` takes from a source of this type."""
    if isinstance(source, types.Array):
        return source.dtype if source.ndim == 1 else source.copy(ndim=source.ndim - 1)
    return source[0] if len(source) == 2 else SparseRow(source[1], source[0])


def example(source, i):
    """Example i of an array, of (array, starts), or of CSR's (data, indices, indptr, width)."""


@overload(example, jit_options=INLINE)
def _example(source, i):
    def sparse(source, i):
        data, indices, indptr, width = source
        start, stop = indptr[i], indptr[i + 1]
        return _sparse_row(indices[start:stop], data[start:stop], width)

    if isinstance(source, types.Array):
        return lambda source, i: source[i]
    if len(source) == 2:
        return lambda source, i: source[0][source[1][i] : source[1][i + 1]]
    return sparse


@overload(len)
def _length(x):
    if isinstance(x, SparseRow):
        return lambda x: x.size


@overload(operator.getitem)
def _getitem(x, j):
    def search(x, j):
        if not -x.size <= j < x.size:
            raise IndexError("index is out of bounds")
        for slot in range(len(x.columns)):
            if x.columns[slot] == j % x.size:
                return x.values[slot]
        return x.values.dtype.type(0)

    if isinstance(x, SparseRow) and isinstance(j, types.Integer):
        return search


@overload(operator.matmul, jit_options=REORDER)
@overload(np.dot, jit_options=REORDER)
def _product(a, b):
    def of_vector(a, b):
        if len(a) != b.size:
            raise ValueError("incompatible array sizes for w @ x")
        total = 0.0
        for slot in range(len(b.columns)):
            total += a[np.uintp(b.columns[slot])] * b.values[slot]
        return total

    def of_matrix(a, b):
        if a.shape[1] != b.size:
            raise ValueError("incompatible array sizes for w @ x")
        scores = np.zeros(len(a), a.dtype)
        columns, values = b.columns, b.values
        # Four entries a pass: their lines of `a` arrive together, and `scores` is stored less.
        whole = len(columns) // 4 * 4
        for s in range(0, whole, 4):
            p, q, r, t = columns[s], columns[s + 1], columns[s + 2], columns[s + 3]
            u, v, y, z = values[s], values[s + 1], values[s + 2], values[s + 3]
            for k in range(len(a)):
                scores[k] += a[k, p] * u + a[k, q] * v + a[k, r] * y + a[k, t] * z
        for s in range(whole, len(columns)):
            p, u = columns[s], values[s]
            for k in range(len(a)):
                scores[k] += a[k, p] * u
        return scores

    if isinstance(a, types.Array) and isinstance(b, SparseRow):
        return {1: of_vector, 2: of_matrix}.get(a.ndim)
    if isinstance(a, SparseRow) and isinstance(b, types.Array):
        return lambda a, b: b.T @ a
