"""Short vectors held in registers, with `+ - * /` element by element, for loops that LLVM would not vectorise well.

They are LLVM's generic vectors, which it splits to fit whatever processor it compiles for. Use only operations that
every back end can lower: the experimental ones, such as `vector.compress`, abort the process on some processors.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


def has_avx512() -> bool:
    """Whether Numba compiles for AVX-512, whose registers hold four times as many numbers as AVX2's or ARM's."""
    features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return "+avx512f" in features.split(",")


class SimdVector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"simd({dtype}, {count})")


@register_model(SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: SimdVector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: SimdVector) -> Any:
    if isinstance(kind, SimdVector):
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), vector.count)(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: SimdVector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    start = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [start]), context.get_value_type(vector).as_pointer())


def _call(builder: Any, name: str, returns: Any, *arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **flags)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """`count` (a constant) items of a contiguous array, from the flat index `start`."""
    if not isinstance(count, types.IntegerLiteral) or array.layout != "C":
        return None
    vector = SimdVector(array.dtype, count.literal_value)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, vector), align=1)

    return vector(array, start, count), lower


@intrinsic
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    if array.dtype != vector.dtype or array.layout != "C":
        return None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector), align=1)

    return types.void(array, start, vector), lower


@intrinsic
def as_floats(typing: Any, vector: Any) -> Any:
    floats = SimdVector(types.float32, vector.count)
    return floats(vector), lambda context, builder, _, given: builder.sitofp(given[0], context.get_value_type(floats))


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of a float32 vector."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{vector.count}f32"
        return _call(builder, name, ir.FloatType(), ir.FloatType()(-0.0), arguments[0], fastmath=("reassoc",))

    return types.float32(vector), lower


@intrinsic
def step(typing: Any, vector: Any) -> Any:
    """1 where an element is above 0, and otherwise 0: the derivative of a ReLU."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        return builder.uitofp(builder.fcmp_ordered(">", arguments[0], kind(None)), kind)

    return vector(vector), lower


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, given: builder.ctpop(given[0])


def _comparison(symbol: str) -> Any:
    def compare(typing: Any, vector: Any, other: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            test = builder.fcmp_unordered if isinstance(vector.dtype, types.Float) else builder.icmp_signed
            flags = test(symbol, arguments[0], _broadcast(context, builder, arguments[1], other, vector))
            return builder.zext(builder.bitcast(flags, ir.IntType(vector.count)), ir.IntType(64))

        return types.int64(vector, other), lower

    return intrinsic(compare)


def _bound(symbol: str) -> Any:
    def bound(typing: Any, vector: Any, limit: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            limits = _broadcast(context, builder, arguments[1], limit, vector)
            return builder.select(builder.fcmp_ordered(symbol, arguments[0], limits), limits, arguments[0])

        return vector(vector, limit), lower

    return intrinsic(bound)


# One bit for each element that passes the test.
bits_differing, bits_above = _comparison("!="), _comparison(">")
# NaN stays NaN.
at_least, at_most = _bound("<"), _bound(">")


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda left, right: next((kind for kind in (left, right) if isinstance(kind, SimdVector)), None)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = signature.return_type
        sides = [_broadcast(context, builder, *side, vector) for side in zip(arguments, signature.args, strict=True)]
        if isinstance(vector.dtype, types.Float):
            return getattr(builder, f"f{instruction}")(*sides, flags=("contract",))
        return getattr(builder, instruction)(*sides)

    for sides in ((SimdVector, SimdVector), (SimdVector, types.Number), (types.Number, SimdVector)):
        lower_builtin(operation, *sides)(lower)


_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.mul, "mul")
_define(operator.truediv, "div")
