"""Calling back into Python from compiled code, for work that cannot be compiled."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_ANSWER = types.Tuple([types.int64, types.float64, types.int64])


def address_of(function: Callable[[int, int], tuple[int, float, int]]) -> np.ndarray:
    """An array that holds `function`, and keeps it alive. Passed as data, it leaves the machine code fit to cache."""
    return np.frombuffer(ctypes.py_object(function), np.intp)  # type: ignore[call-overload]


@intrinsic
def call_python(typing: Any, address: Any, first: Any, second: Any) -> Any:
    """Call the function from `address_of`. Unlike with ctypes, its exceptions pass up through the compiled callers."""

    def lower(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        boxed = [python.long_from_longlong(number) for number in arguments[1:]]
        returned = python.call_function_objargs(builder.inttoptr(arguments[0], python.pyobj), boxed)
        for number in boxed:
            python.decref(number)
        with builder.if_then(cgutils.is_null(builder, returned), likely=False):
            python.gil_release(lock)
            context.call_conv.return_exc(builder)
        readers = (python.long_as_longlong, python.float_as_double, python.long_as_longlong)
        answer = [read(python.tuple_getitem(returned, place)) for place, read in enumerate(readers)]
        python.decref(returned)
        python.gil_release(lock)
        return context.make_tuple(builder, _ANSWER, answer)

    return _ANSWER(types.intp, types.int64, types.int64), lower
