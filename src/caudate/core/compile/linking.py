"""Compiling a kernel and its rules as one unit.

Numba optimises each function and emits its machine code, and then does both again inside every caller. A rule is only
ever run inside a kernel, so here it stays LLVM's intermediate code until then.
"""

from typing import Any

from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import LoweringPass, register_pass
from numba.core.environment import lookup_environment
from numba.core.typed_passes import AnnotateTypes, NoPythonBackend, NopythonRewrites


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module include these."""
        module.data_layout = self._codegen._data_layout


class _RuleLibrary(_KernelLibrary):
    """Has no machine code, and so no address for its function or its environment."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> "_RuleLibrary":
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass


@register_pass(mutates_CFG=False, analysis_only=True)
class _ChooseLibrary(LoweringPass):
    _name = "caudate_choose_library"

    def __init__(self) -> None:
        LoweringPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        kind = _RuleLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return False


@register_pass(mutates_CFG=False, analysis_only=True)
class _SetEnvironments(LoweringPass):
    """Give the rules in a kernel their Python objects, which `print` needs."""

    _name = "caudate_set_environments"

    def __init__(self) -> None:
        LoweringPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        for variable in () if state.flags.no_cpython_wrapper else state.library._final_module.global_variables:
            if (environment := lookup_environment(variable.name)) is not None:
                state.library.codegen.set_env(variable.name, environment)
        return False


class LinkingCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_ChooseLibrary, AnnotateTypes)
        passes.add_pass_after(_SetEnvironments, NoPythonBackend)
        if not self.state.flags.nrt:  # It only fuses expressions that make arrays.
            passes.passes = [each for each in passes.passes if each[0] is not NopythonRewrites]
        passes.finalize()
        return [passes]
