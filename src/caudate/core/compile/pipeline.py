"""The compiler for users' functions: Numba's, with a rewriting before types are found and checks as code is emitted."""

import math
import operator
from types import ModuleType
from typing import Any

from numba.core import analysis, ir, ir_utils, untyped_passes
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NativeLowering

from caudate.core.compile import functions
from caudate.core.compile.decorators import register
from caudate.core.compile.guards import CheckingLower
from caudate.core.compile.linking import LinkingCompiler
from caudate.core.compile.snapshot import Snapshot
from caudate.core.hashing import fingerprint


def register_checked(snapshot: Snapshot) -> None:
    """Make the copies of a user's functions callable from compiled code, with checks that keep Python's meaning."""
    suffix = fingerprint(list(snapshot.functions.values()))  # Cached kernels must not share a symbol by chance.
    for copy in snapshot.functions.values():
        copy.__qualname__ = f"{copy.__name__}_{suffix}"
        register(copy, boundscheck=True, pipeline_class=_CheckingCompiler, _nrt=copy.allocates)


class _CheckingCompiler(LinkingCompiler):
    def define_pipelines(self) -> list[Any]:
        (passes,) = super().define_pipelines()
        passes.add_pass_after(_Rewrite, untyped_passes.InlineClosureLikes)
        passes.passes = [(_Lowering if each is NativeLowering else each, about) for each, about in passes.passes]
        passes.finalize()
        return [passes]


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "caudate_checking_lowering"
    lowering_class = CheckingLower


@register_pass(mutates_CFG=False, analysis_only=False)
class _Rewrite(FunctionPass):
    """Replaces what Numba would type otherwise than Python does, and tracks variables that may have no value."""

    _name = "caudate_rewrite"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        ir_utils.remove_dels(code.blocks)
        code._definitions = ir_utils.build_definitions(code.blocks)
        unbound = _possibly_unbound(code.blocks)
        for label, block in code.blocks.items():
            out = _Statements(block)
            for name in unbound if label == min(code.blocks) else ():
                out.mark(name, False)
            for statement in block.body:
                out.loc = statement.loc
                for name in unbound & _used_by(statement):
                    out.call(functions.require_value, out.flag(name), out.constant(name.partition(".")[0]))
                if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr):
                    _rewrite(statement, code, out)
                out.body.append(statement)
                if isinstance(statement, ir.Assign) and statement.target.name in unbound:
                    out.mark(statement.target.name, True)
            block.body = out.body
        code._definitions = ir_utils.build_definitions(code.blocks)
        return True


class _Statements:
    """Builds a block's new body."""

    def __init__(self, block: Any) -> None:
        self.scope, self.loc = block.scope, block.loc
        self.body: list[Any] = []

    def temporary(self, value: Any) -> Any:
        variable = self.scope.redefine(ir_utils.mk_unique_var("$added"), self.loc)
        self.body.append(ir.Assign(value, variable, self.loc))
        return variable

    def constant(self, value: Any) -> Any:
        return self.temporary(ir.Const(value, self.loc))

    def function(self, function: Any) -> Any:
        return self.temporary(ir.Global(function.__name__, function, self.loc))

    def call(self, function: Any, *arguments: Any) -> Any:
        return self.temporary(ir.Expr.call(self.function(function), arguments, (), self.loc))

    def flag(self, name: str) -> Any:
        return self.scope.get_or_define(f"has_value${name.replace('.', '$')}", self.loc)

    def mark(self, name: str, has_value: bool) -> None:
        self.body.append(ir.Assign(ir.Const(has_value, self.loc, use_literal_type=False), self.flag(name), self.loc))


def _rewrite(statement: Any, code: Any, out: _Statements) -> None:
    node = statement.value
    if node.op == "call" and not node.vararg:
        callee = _global_value(code, node.func)
        if callee is pow and len(node.args) == 2:
            node = statement.value = ir.Expr.binop(operator.pow, *node.args, node.loc)
        elif callee is max or callee is min:
            while len(node.args) > 2:  # Dual numbers are compared in pairs.
                node.args = [out.call(callee, *node.args[:2]), *node.args[2:]]
        elif callee is math.log and len(node.args) == 2:
            statement.value = ir.Expr.binop(operator.truediv, *(out.call(callee, each) for each in node.args), node.loc)
        elif callee is round and len(node.args) + len(node.kws) == 2:
            node.func = out.function(functions.round_to_digits)
    if node.op in ("binop", "inplace_binop") and node.fn in (operator.pow, operator.ipow):
        exponent = ir_utils.guard(ir_utils.get_definition, code, node.rhs)
        is_negative = isinstance(exponent, ir.Const | ir.Global | ir.FreeVar) and _is_negative(exponent.value)
        if is_negative or (isinstance(exponent, ir.Expr) and exponent.op == "unary" and exponent.fn is operator.neg):
            node.lhs = out.call(float, node.lhs)
    if node.op == "binop" and node.fn in (operator.is_, operator.is_not):  # Numba's `is` never holds for two words.
        other = ir_utils.guard(ir_utils.get_definition, code, node.rhs)
        if isinstance(other, ir.Const) and isinstance(other.value, str):
            node.fn = operator.eq if node.fn is operator.is_ else operator.ne
    if node.op == "unary" and node.fn is operator.invert:  # Numba's ~True is False, and Python's is -2.
        statement.value = ir.Expr.binop(operator.sub, out.constant(-1), node.value, node.loc)


def _is_negative(value: object) -> bool:
    return isinstance(value, int) and value < 0


def _global_value(code: Any, variable: Any) -> Any:
    definition = ir_utils.guard(ir_utils.get_definition, code, variable)
    if isinstance(definition, ir.Expr) and definition.op == "getattr":
        owner = _global_value(code, definition.value)
        return getattr(owner, definition.attr, None) if isinstance(owner, ModuleType) else None
    return definition.value if isinstance(definition, ir.Global | ir.FreeVar) else None


def _possibly_unbound(blocks: dict[int, Any]) -> set[str]:
    """The variables that some path reads before it assigns to them."""
    uses = analysis.compute_use_defs(blocks)
    live, before = {label: set(names) for label, names in uses.usemap.items()}, None
    while before != (before := sum(map(len, live.values()))):
        for label, block in blocks.items():
            for target in block.terminator.get_targets():
                live[label] |= live[target] - uses.defmap[label]
    return {name for name in live[min(blocks)] if not name.startswith("$")}


def _used_by(statement: Any) -> set[str]:
    if not isinstance(statement, ir.Assign):
        return {variable.name for variable in statement.list_vars()}
    value = statement.value
    read = [value] if isinstance(value, ir.Var) else value.list_vars() if isinstance(value, ir.Inst) else []
    return {variable.name for variable in read}
