"""A hint that lets the processor load memory before it is needed."""

from typing import Any

from llvmlite import ir
from numba import extending, types


def prefetch(array: Any, index: Any) -> None:
    """Start loading `array[index]`. An index out of range does no harm, and in plain Python nothing happens."""


@extending.overload(prefetch, jit_options={"_nrt": False, "forceinline": True}, strict=False)
def _compiled(array: Any, index: Any) -> Any:
    return lambda array, index: _instruction(array, index)


@extending.intrinsic
def _instruction(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        for_reading, keep_close, as_data = map(ir.IntType(32), (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[as_data.type] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, for_reading, keep_close, as_data])

    return types.void(array, types.int64), generate
