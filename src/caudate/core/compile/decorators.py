"""The decorators through which all of caudate's code is compiled. Nothing compiles until it is first called."""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast, overload

import numba
import numpy as np
from numba import extending
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import templates

from caudate.core.compile.cache import KernelCache
from caudate.core.compile.interpreter import interpreted, is_interpreting
from caudate.core.compile.linking import LinkingCompiler
from caudate.core.hashing import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

_registered: set[Callable[..., Any]] = set()
_MOST_INTERPRETED = 10_000


def options(*, reorder: bool = False, allocates: bool = False) -> dict[str, Any]:
    """Numba's options. NaN and infinity keep their meaning even where sums may be reordered to vectorise."""
    fastmath = {"reassoc", "contract"} if reorder else False
    linking = {"pipeline_class": LinkingCompiler, "no_cfunc_wrapper": True}
    return {"error_model": "numpy", "fastmath": fastmath, "_nrt": allocates, **linking}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, reorder: bool = ..., allocates: bool = ...) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, reorder: bool = False, allocates: bool = False) -> Any:
    """Compile a function that Python calls. It releases the GIL, checks no bounds and is cached on disk.

    Without `allocates` it counts no references, so it can neither create nor return an array.
    """
    if function is None:
        return functools.partial(kernel, reorder=reorder, allocates=allocates)
    if numba.config.DISABLE_JIT:
        return interpreted(function)
    settings = options(reorder=reorder, allocates=allocates)
    compiled = numba.njit(nogil=True, **settings)(_with_unique_name(function))
    compiled._cache = KernelCache(function, settings)
    compiled.compile = _without_garbage_collection()(compiled.compile)
    return compiled


def interpreted_at_first(size: Callable[..., float]) -> Callable[[Function], Function]:
    """Decorate a kernel so that small jobs need not wait for the compiler.

    It runs as plain Python until the sizes of its jobs, found from their arguments, add up to some milliseconds' work.
    Its arithmetic must round alike in both forms.
    """

    def decorate(compiled: Function) -> Function:
        plain, done = interpreted(getattr(compiled, "py_func", compiled)), 0.0

        @functools.wraps(compiled, updated=())
        def run(*arguments: Any) -> Any:
            nonlocal done
            if done <= _MOST_INTERPRETED:
                done += size(*arguments)
            return (plain if done <= _MOST_INTERPRETED else compiled)(*arguments)

        return cast(Function, run)

    return decorate


def driver(factory: Function) -> Function:
    """Decorate a function that builds a kernel for a `ClassSpec`, its first argument. Each kernel is built once.

    While `interpreting`, the kernel is returned as plain Python, unless it computes gradients.
    """
    build = functools.cache(factory)

    @functools.wraps(factory)
    def kernel_for(spec: Any, *others: Any) -> Any:
        built = build(spec, *others)
        if is_interpreting() and not spec.n_partials and hasattr(built, "py_func"):
            return interpreted(built.py_func)
        return built

    return cast(Function, kernel_for)


@overload
def rule(function: Function, /) -> Function: ...
@overload
def rule(*, reorder: bool = ..., allocates: bool = ..., inline: bool = ...) -> Callable[[Function], Function]: ...
def rule(function: Any = None, /, *, reorder: bool = False, allocates: bool = False, inline: bool = True) -> Any:
    """Let compiled code call a function, which stays plain Python for other callers."""
    if function is None:
        return functools.partial(rule, reorder=reorder, allocates=allocates, inline=inline)
    function.rule_options = options(reorder=reorder, allocates=allocates) | {"forceinline": inline}
    return register(function if inline else _with_unique_name(function), **function.rule_options)


def register(function: Function, **settings: Any) -> Function:
    """Make a function callable from compiled code, unless it already is."""
    if function not in _registered:
        _registered.add(function)
        extending.register_jitable(**options() | {"forceinline": True} | settings)(function)
    return function


def intrinsic_for(function: Callable[..., Any]) -> Callable[[Function], Function]:
    """Decorate the intrinsic that compiled code runs in place of the Python `function`."""

    def register_intrinsic(definition: Function) -> Function:
        template = templates.make_intrinsic_template(function, definition, function.__name__, kwargs={})
        templates.infer_global(function, numba.types.Function(templates.infer(template)))
        return definition

    return register_intrinsic


def on_features(feature_form: Callable[..., Any]) -> Callable[[Function], Function]:
    """Decorate a rule whose first argument is a state's number, so that `feature_form` runs for a feature vector."""

    def decorate(numbered_form: Function) -> Function:
        @functools.wraps(numbered_form)
        def dispatch(*arguments: Any) -> Any:
            return (feature_form if isinstance(arguments[0], np.ndarray) else numbered_form)(*arguments)

        @extending.overload(dispatch, jit_options=options() | {"forceinline": True}, strict=False)
        def select(*types: Any) -> Any:
            return feature_form if isinstance(types[0], numba.types.Array) else numbered_form

        return cast(Function, dispatch)

    return decorate


@contextlib.contextmanager
def compile_seconds() -> Iterator[list[float]]:
    """Yields a list whose sum, after the block, is the seconds that it spent compiling or loading kernels."""
    seconds: list[float] = []
    with event.install_timer("numba:compiler_lock", seconds.append):
        yield seconds


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The compiler makes so many objects that searching them for garbage takes a tenth of its time or more."""
    with global_compiler_lock:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()


def _with_unique_name(function: Any) -> Any:
    """Add a closure's hash to its name. Closures from one factory would otherwise share a symbol in cached code."""
    if function.__closure__:
        function.__qualname__ += f"_{fingerprint(function)}"
    return function


def prepared(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel's machine code for arguments of these types. Calling it skips type matching, which slows tiny calls."""
    return compiled.compile(tuple(map(numba.typeof, arguments))) if hasattr(compiled, "compile") else compiled
