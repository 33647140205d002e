"""Short vectors for kernels: a few numbers that the processor works on at once.

Numba vectorises long loops, but not the eight labels of a pixel or the states of a landmark. A value from `load` is
an LLVM vector, which LLVM maps onto whatever instructions the processor has. It takes + - * / & | with another of its
kind or with a number. Places count the items of a C-contiguous array from its start, and only
``NUMBA_BOUNDSCHECK=1`` checks them.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ism_perception.core.arrays import Array

FAST_MATH = "reassoc", "contract", "arcp", "nsz", "afn"
"""The liberties that all kernels take with floats. NaN and infinity keep their meaning."""


def round_up(length: int, lanes: int) -> int:
    """`length`, rounded up to a multiple of `lanes`."""
    return -(-length // lanes) * lanes


def padded(array: Array, lanes: int, fill: float = 0) -> Array:
    """A C-contiguous copy whose last axis is filled up to a multiple of `lanes`."""
    widths = [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % lanes)]
    return np.pad(np.ascontiguousarray(array), widths, constant_values=fill)


def _intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels alone. From its arguments' types, `typer` gives its signature and what emits its code."""
    return intrinsic(prefer_literal=True)(typer)


class _Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, kind: _Vector) -> Any:
    """The address of the lanes at the place that a call's first two arguments name."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    place = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for end in (place, builder.add(place, place.type(kind.count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.bitcast(builder.gep(array.data, [place]), context.get_value_type(kind).as_pointer())


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: _Vector) -> Any:
    """A number in every lane. Lanes stay as they are."""
    if given == kind:
        return value
    empty, index = context.get_value_type(kind)(None), ir.IntType(32)
    first = builder.insert_element(empty, context.cast(builder, value, given, kind.dtype), index(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(index, kind.count)(None))


def _is_contiguous(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


@_intrinsic
def load(_: Any, array: Any, place: Any, count: Any) -> Any:
    """The constant `count` of items from `place` on."""
    if not (_is_contiguous(array) and isinstance(count, types.IntegerLiteral)):
        return None
    kind = _Vector(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments, kind), align=1)

    return kind(array, place, count), generate


@_intrinsic
def store(_: Any, array: Any, place: Any, lanes: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, lanes), align=1)

    fits = _is_contiguous(array) and array.mutable and array.dtype == lanes.dtype
    return (types.void(array, place, lanes), generate) if fits else None


@_intrinsic
def filled(_: Any, number: Any, count: Any) -> Any:
    """The constant `count` of copies of a number."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = _Vector(types.unliteral(number), count.literal_value)
    return kind(number, count), lambda context, builder, _, given: _spread(context, builder, given[0], number, kind)


@_intrinsic
def floats(_: Any, lanes: Any) -> Any:
    """Unsigned integers as float32."""
    kind = _Vector(types.float32, lanes.count)
    return kind(lanes), lambda context, builder, _, given: builder.uitofp(given[0], context.get_value_type(kind))


@_intrinsic
def bits(_: Any, lanes: Any) -> Any:
    """The bits of float32 as int32. Those of positive floats sort as the floats do."""
    kind = _Vector(types.int32, lanes.count)
    return kind(lanes), lambda context, builder, _, given: builder.bitcast(given[0], context.get_value_type(kind))


@_intrinsic
def roots(_: Any, lanes: Any) -> Any:
    """The square roots of float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [arguments[0].type])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{lanes.count}f32"), arguments
        )

    return lanes(lanes), generate


def _add(builder: Any, first: Any, second: Any) -> Any:
    return builder.fadd(first, second, flags=FAST_MATH) if _are_floats(first) else builder.add(first, second)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    compare = builder.fcmp_ordered if _are_floats(first) else builder.icmp_signed
    return builder.select(compare(">", first, second), first, second)


def _are_floats(value: Any) -> bool:
    return not isinstance(value.type.element, ir.IntType)


def _elementwise(function: Callable[..., Any], combine: Callable[..., Any]) -> None:
    """Teach Numba a function of two operands, of which one may be a number."""

    def result(first: Any, second: Any) -> _Vector | None:
        kinds = {operand for operand in (first, second) if not isinstance(operand, types.Number)}
        return kind if len(kinds) == 1 and isinstance(kind := kinds.pop(), _Vector) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return combine(builder, *(_spread(context, builder, *pair, signature.return_type) for pair in pairs))

    type_callable(function)(lambda _: result)
    for operands in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
        lower_builtin(function, *operands)(generate)


def _reduction(combine: Callable[..., Any]) -> Any:
    """A function from a power of two of lanes to one number, which combines their halves until one is left."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, index = arguments[0], ir.IntType(32)
        while half := value.type.count // 2:
            halves = (ir.VectorType(index, half)(list(range(start, start + half))) for start in (0, half))
            value = combine(builder, *(builder.shuffle_vector(value, value, chosen) for chosen in halves))
        return builder.extract_element(value, index(0))

    return _intrinsic(lambda _, lanes: (lanes.dtype(lanes), generate) if lanes.count.bit_count() == 1 else None)


def larger(first: Any, second: Any) -> Any:
    """Lane by lane. In a kernel it is one instruction, where `max` takes several to handle NaN."""
    return first if first > second else second


total, largest = _reduction(_add), _reduction(_larger)

for _function, _combine in {
    larger: _larger,
    operator.add: _add,
    operator.iadd: _add,
    operator.sub: lambda builder, *pair: builder.fsub(*pair, flags=FAST_MATH),
    operator.mul: lambda builder, *pair: builder.fmul(*pair, flags=FAST_MATH),
    operator.truediv: lambda builder, *pair: builder.fdiv(*pair, flags=FAST_MATH),
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
}.items():
    _elementwise(_function, _combine)
