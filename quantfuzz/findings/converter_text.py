"""Prints a built-in converter's own function for repro.py, less the branches that a case skips.

Helpers that take the job are inlined. Other helpers, constants and imports follow as they are used.
Calls on the job's data into a module of ours that is imported whole are made now, and not printed.
"""

import ast
import copy
import importlib
import inspect
from collections.abc import Mapping
from functools import cache
from types import SimpleNamespace
from typing import Any

from quantfuzz.core import targets
from quantfuzz.core.backend import Convert


class ConverterText(ast.NodeTransformer):
    """`facts` are the job's data, and `forms` the source of what else is asked of the job.

    A form under a function's name stands for any call of it on the job's data.
    """

    def __init__(self, facts: SimpleNamespace, forms: Mapping[str, str], last_stage: str) -> None:
        self.imports: dict[str, None] = {}
        self._definitions: dict[str, ast.stmt] = {}
        self._facts, self._forms, self._last_stage = facts, forms, last_stage
        self._end = ast.Pass()  # it follows the stage that failed
        self._modules: list[str] = []  # of the functions that are being inlined
        self._homes: dict[str, str] = {}  # a name, to the module in which it was read

    def lines(self, convert: Convert, result: str = "run") -> list[str]:
        """They bind its result, unless they end after the stage that failed."""
        body = self._inlined(*_binding(convert.__module__, convert.__name__), result)
        ends = [at for at, statement in enumerate(body) if statement is self._end]
        body = [x for x in (body[: ends[-1]] if ends else body) if x is not self._end]
        for name in _free_names(*body):
            self._define(self._homes.get(name), name)
        statements = map(ast.fix_missing_locations, [*self._definitions.values(), *body])
        return [line for x in statements for line in ast.unparse(x).splitlines() if line.strip()]

    def _inlined(self, module: str, function: Any, result: str | None) -> list[ast.stmt]:
        self._modules.append(module)
        body: list[ast.stmt] = []
        for statement in self._block(copy.deepcopy(function.body), is_inlined=True):
            if isinstance(statement, ast.Return) and result:
                value = ast.unparse(statement.value or ast.Constant(None))
                body += ast.parse(f"{result} = {value}").body if value != result else []
                break
            body.append(statement)
        self._modules.pop()
        return body

    def _block(self, statements: list[ast.stmt], is_inlined: bool = False) -> list[ast.stmt]:
        block: list[ast.stmt] = []
        for statement in statements:
            is_hoisted = is_inlined and isinstance(statement, ast.Import | ast.ImportFrom)
            is_for_us = ast.unparse(statement).startswith("job._")
            if not (is_hoisted or is_for_us or _is_docstring(statement)):
                new = self.visit(statement)
                block += new if isinstance(new, list) else [new]
            if block and isinstance(block[-1], ast.Return):
                break
        return block

    def visit(self, node: ast.AST) -> Any:
        call = getattr(node, "value", None) if isinstance(node, ast.Assign | ast.Return) else None
        if isinstance(call, ast.Call) and [*map(ast.unparse, call.args[:1])] == ["job"]:
            helper = _binding(self._modules[-1], ast.unparse(call.func))
            assert [x.arg for x in helper[1].args.args] == [*map(ast.unparse, call.args)]
            result = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else None
            return self._inlined(*helper, result)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "eval":
            return self.visit(ast.parse(self.visit(node.args[0]).value, mode="eval").body)
        if isinstance(node, ast.expr) and "job" in _free_names(node):
            try:
                source = ast.unparse(node)
                scope = {"job": self._facts, "is_cpu": targets.is_cpu, **_ours(self._modules[-1])}
                form = self._forms.get(source) or self._forms.get(source.partition("(")[0])
                return ast.parse(form or repr(eval(source, scope)), mode="eval").body
            except (NameError, AttributeError, SyntaxError):
                pass  # it depends on more than the job's data, so only its parts may be known
        if isinstance(node, ast.Name) and self._modules:
            self._homes.setdefault(node.id, self._modules[-1])
        return super().visit(node)

    def visit_If(self, node: ast.If) -> Any:
        try:
            holds = ast.literal_eval(self.visit(copy.deepcopy(node.test)))
        except ValueError:
            return self.generic_visit(node)
        return self._block(node.body if holds else node.orelse)

    def visit_With(self, node: ast.With) -> Any:
        stages = [x for x in node.items if ast.unparse(x).startswith("job.stage(")]
        names = [self.visit(x.context_expr.args[0]).value for x in stages]  # type: ignore[attr-defined]
        node.items = [x for item in node.items if item not in stages for x in self._items(item)]
        node.body = self._block(node.body)
        return [*([node] if node.items else node.body), *[self._end] * (self._last_stage in names)]

    def _items(self, item: ast.withitem) -> list[ast.withitem]:
        if ast.unparse(item).startswith("all_of("):
            return list(map(ast.withitem, self.visit(item.context_expr.args[0]).elts))  # type: ignore[attr-defined]
        return [self.visit(item)]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.returns, node.body = None, self._block(node.body)
        for argument in ast.walk(node.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return self.generic_visit(ast.Assign([node.target], node.value or ast.Constant(None)))

    def _define(self, module: str | None, name: str) -> None:
        if module is None or name not in _names(module) or name in self._definitions:
            return
        module, statement = _binding(module, name)
        if isinstance(statement, ast.Import | ast.ImportFrom):
            self.imports[ast.unparse(statement)] = None
            return
        self._definitions[name] = statement  # so that it is not defined again from within itself
        statement = self.visit(copy.deepcopy(statement))
        for inner in _free_names(statement):
            self._define(module, inner)
        del self._definitions[name]
        self._definitions[name] = statement


def _ours(module: str) -> dict[str, Any]:
    modules = inspect.getmembers(importlib.import_module(module), inspect.ismodule)
    return {name: x for name, x in modules if x.__name__.startswith("quantfuzz.")}


@cache
def _names(module: str) -> dict[str, Any]:
    """The statement that binds each name. An import inside a function counts too."""
    tree, table = ast.parse(inspect.getsource(importlib.import_module(module))), dict[str, Any]()
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            single: Any = copy.copy(node)
            single.names = [alias]
            table[alias.asname or alias.name.partition(".")[0]] = single
    return table | {name: x for x in tree.body for name in _bound_by(x) if name not in table}


def _binding(module: str, name: str) -> tuple[str, Any]:
    statement = _names(module)[name]
    source = getattr(statement, "module", "")
    return _binding(source, name) if source.startswith("quantfuzz") else (module, statement)


def _bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}


def _free_names(*trees: ast.AST) -> list[str]:
    read, bound = [], set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Name):
            read.append(node.id) if isinstance(node.ctx, ast.Load) else bound.add(node.id)
        elif isinstance(node, ast.arg | ast.alias):
            bound.add(node.arg if isinstance(node, ast.arg) else node.asname or node.name)
    return [name for name in dict.fromkeys(read) if name not in bound]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
