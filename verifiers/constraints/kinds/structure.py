"""How the code that was written is built."""

import ast
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from ....environments.functions import Edit, Function, FunctionNode, Module, first_line
from ...changes import FileChange, imported_names
from ..definition import Breaches, Limit, Text, kind
from ..evidence import Evidence
from ..facts import Facts
from ..novelty import called, dotted, grown_beyond, new_functions, new_nodes, where
from ..plans import Plan, Unfit

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# Each with its nodes and an example.
_CONSTRUCTS: dict[str, tuple[tuple[type[ast.AST], ...], str]] = {
    "`while` loops": ((ast.While,), "while value:\n    value = None"),
    "`for` statements": ((ast.For, ast.AsyncFor), "for item in value:\n    pass"),
    "`lambda` expressions": ((ast.Lambda,), "return lambda: value"),
    "conditional expressions (`a if c else b`)": ((ast.IfExp,), "return 1 if value else 0"),
    "comprehensions or generator expressions": (_COMPREHENSIONS, "return [x for x in value]"),
    "`break` or `continue` statements": ((ast.Break, ast.Continue), "while value:\n    break"),
}
_BLOCKS = (ast.If, ast.For, ast.AsyncFor, ast.While, ast.Try, ast.TryStar, ast.With, ast.AsyncWith)
_BRANCHES = (ast.If, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.match_case)
_CANNOT_MOVE = (ast.Yield, ast.YieldFrom, ast.Await, ast.NamedExpr, ast.Starred, ast.Lambda)


def _signature(function: Function) -> str:
    arguments = function.node.args
    named = (arguments.posonlyargs, arguments.args, arguments.kwonlyargs)
    names = [[argument.arg for argument in group] for group in named]
    starred = [argument and argument.arg for argument in (arguments.vararg, arguments.kwarg)]
    defaults = [*arguments.defaults, *arguments.kw_defaults]
    with suppress(ValueError):  # a number too large to print
        return repr((names, starred, [default and ast.dump(default) for default in defaults]))
    return repr((names, starred, [d and function.module.text(d) for d in defaults]))


def _add_parameter(plan: Plan) -> None:
    def edits(function: Function) -> Iterator[Edit]:
        given = function.node.args
        if given.args and not (given.vararg or given.kwonlyargs or given.kwarg):
            end = function.module.end(given.defaults[-1] if given.defaults else given.args[-1])
            yield Edit(end, end, b", spare=None")

    plan.edit_functions(edits)


@kind(
    "structure",
    "Outside the tests, every existing function and method must keep its name, its parameters "
    "and their default values.",
    "Do not remove or rename an existing function or method outside the tests, "
    "or change its parameter names, their order or their defaults.",
    breach=_add_parameter,
    topics="signatures",
)
def keep_signatures(evidence: Evidence) -> Breaches:
    for file in evidence.code:
        kept = {(function.name, _signature(function)) for function in file.new.functions}
        for function in file.old.functions:
            if (function.name, _signature(function)) not in kept:
                yield f"{where(function)} is gone or has another signature."


def _defined(parent: ast.AST, prefix: str = "") -> Iterator[str]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield prefix + node.id
        elif isinstance(node, FunctionNode | ast.ClassDef):
            yield prefix + node.name
            yield from (
                _defined(node, f"{prefix}{node.name}.") if isinstance(node, ast.ClassDef) else ()
            )
        elif not isinstance(node, (ast.Lambda, *_COMPREHENSIONS)):
            yield from _defined(node, prefix)


@kind(
    "structure",
    "Do not widen the public API: outside the tests, any function, class or variable that you "
    "add to a module or a public class must start with an underscore.",
    "Give a leading underscore to every function, class or variable that you add to a module or "
    "a public class in non-test code.",
    breach=lambda plan: plan.add_code("def spare_helper():\n    pass"),
    topics="new-names",
)
def no_new_public_names(evidence: Evidence) -> Breaches:
    for file in evidence.code:
        for name in sorted(set(_defined(file.new.node)) - set(_defined(file.old.node))):
            if not any(part.startswith("_") for part in name.split(".")):
                yield f"{file.path} has the new public name {name}."


def _new_imports(file: FileChange) -> list[str]:
    return sorted(imported_names(file.new) - imported_names(file.old))


def _dynamic_imports(evidence: Evidence) -> Breaches:
    for found in new_nodes(evidence.code, lambda n: called(n) in ("__import__", "import_module")):
        yield f"{found.place} imports a module by a call."


@kind(
    "structure",
    "Add no imports outside the tests: in each file, make do with what it imports already.",
    "Do not import any module or name into a non-test file that the file does not import already.",
    breach=lambda plan: plan.add_function("import colorsys"),
    topics="imports imports-place",
)
def no_new_imports(evidence: Evidence) -> Breaches:
    for file in evidence.code:
        yield from (f"{file.path} now imports {name}." for name in _new_imports(file))
    yield from _dynamic_imports(evidence)


@kind(
    "structure",
    "Outside the tests, any import that you add must be from the standard library "
    "or from this project itself.",
    "Add no imports of third-party packages to non-test code; "
    "the standard library and this project's own modules are fine.",
    breach=lambda plan: plan.add_function("import attrs"),
    topics="imports",
)
def standard_imports_only(evidence: Evidence) -> Breaches:
    paths = (path for path in evidence.change.after if path.endswith(".py"))
    own = {part for path in paths for part in path.removesuffix(".py").split("/")}
    for file in evidence.code:
        for name in _new_imports(file):
            if name.partition(".")[0] not in {"", *own, *sys.stdlib_module_names}:
                yield f"{file.path} now imports {name}."


@kind(
    "structure",
    "Outside the tests, put any import that you add at module level, never inside a function.",
    "Do not add an `import` statement inside a function or method in non-test code.",
    breach=lambda plan: plan.add_function("import colorsys"),
    topics="imports-place",
)
def top_level_imports(evidence: Evidence) -> Breaches:
    def is_import(node: ast.AST) -> bool:
        return isinstance(node, ast.Import | ast.ImportFrom)

    for file in evidence.code:
        inner = {n for f in (*file.old.functions, *file.new.functions) for n in ast.walk(f.node)}
        for found in new_nodes([file], lambda n, inner=inner: is_import(n) and n in inner):
            yield f"{found.place} imports inside {found.function}."


def _builtins_in_use(facts: Facts) -> list[str]:
    """Those that the library leans on, wherever in it."""
    text = "".join(map(facts.text, facts.modules))
    names = ("isinstance", "len", "range", "sorted", "getattr", "str", "list", "int", "sum", "max")
    return [name for name in names if re.search(rf"(?<![\w.]){name}\(", text)] or list(names)


@kind(
    "structure",
    "Add no new calls to `{name}()` outside the tests; the existing ones may stay.",
    "Solve this without any further call to `{name}()` in non-test code.",
    name=_builtins_in_use,
    breach=lambda plan, name: plan.add_function(f"return {name}(*value)"),
)
def avoid_call(evidence: Evidence, name: Text) -> Breaches:
    names = (name, f"builtins.{name}")
    for found in new_nodes(evidence.code, lambda n: called(n) and dotted(n.func) in names):
        yield f"{found.place} calls {name}."


def _used(node: ast.AST) -> set[str]:
    """The function that a call calls, and any that it hands on, as to `map`."""
    given = [*node.args, *(k.value for k in node.keywords)] if isinstance(node, ast.Call) else []
    return {called(node), *(dotted(argument).rpartition(".")[2] for argument in given)}


def _copy_helper(plan: Plan, name: str) -> None:
    """Under another name, which stands for a solution that writes the helper's work out."""
    for path in plan.code_paths:
        lines = plan.text(path).splitlines(keepends=True)
        for number in next(file.added for file in plan.change.files if file.path == path):
            lines[number - 1] = re.sub(rf"(?<![\w.]){name}\(", "_own_way(", lines[number - 1])
        plan.write(path, "".join(lines) + f"\n\n_own_way = {name}\n")


@kind(
    "structure",
    "Call the existing function {name:code} from the code that you write, "
    "rather than doing its work again.",
    "Build on {name:code}, which the library already has: your new code must call it by that name.",
    name=lambda facts: sorted({name for names in facts.requested.values() for name in names}),
    breach=_copy_helper,
)
def use_helper(evidence: Evidence, name: Text) -> Breaches:
    if not new_nodes(evidence.code, lambda node: name in _used(node), edited=True):
        yield f"The new code does not call {name}."


def _extract_helper(plan: Plan, prefix: str) -> None:
    """Moves one expression of a changed line into a function of its own."""
    for file in (file for file in plan.change.python if file.path in plan.code_paths):
        for function, value in ((f, v) for f in file.changed_functions for v in _values(f)):
            if value.lineno in file.added and (names := _inputs(function, value)) is not None:
                plan.write(file.path, _extracted(file.new, value, f"{prefix}value({names})"))
                return
    raise Unfit


def _values(function: Function) -> Iterator[ast.expr]:
    for node in ast.walk(function.node):
        if isinstance(node, ast.Return | ast.Assign | ast.AugAssign) and node.value:
            yield node.value
        elif isinstance(node, ast.If | ast.While):
            yield node.test


def _inputs(function: Function, value: ast.expr) -> str | None:
    nodes = list(ast.walk(value))
    if any(isinstance(node, _CANNOT_MOVE) for node in nodes) or re.search(
        r"\b(super|locals|__\w*[^\W_]\b)", function.module.text(value)
    ):
        return None
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    inner = {n.name for n in ast.walk(function.node) if isinstance(n, FunctionNode)}
    local = function.variables.keys() | inner - {function.node.name}
    return ", ".join(sorted({name.id for name in names} & local - own))


def _extracted(module: Module, value: ast.expr, call: str) -> str:
    holder = next(node for node in module.node.body if (node.end_lineno or 0) >= value.lineno)
    at = module.replace_lines(first_line(holder), first_line(holder)).start
    helper = f"def {call}:\n    return ({module.text(value)})\n\n\n".encode()
    return (
        Edit(at, at, helper)
        .applied_to(module.replace(value, call).applied_to(module.data))
        .decode()
    )


@kind(
    "structure",
    "Put part of your solution in a new top-level function or method whose name starts with "
    "{prefix:code}, and call it from existing non-test code.",
    "Add a top-level function or method with a name that begins with {prefix:code}, and have "
    "one of the existing functions outside the tests call it.",
    prefix=("_compute_", "_resolve_", "_derive_", "_impl_"),
    meet=_extract_helper,
    topics="new-names",
)
def new_helper(evidence: Evidence, prefix: Text) -> Breaches:
    new = new_functions(evidence.code)
    helpers = {f.node.name for f in new if f.node.name.startswith(prefix) and _does_something(f)}
    calls = new_nodes(evidence.code, lambda node: helpers & _used(node))
    if not helpers:
        yield f"There is no new function that starts with {prefix} and has a body."
    elif not {found.function for found in calls} - {"", *(function.name for function in new)}:
        yield f"No existing function calls {min(helpers)}."


def _does_something(function: Function) -> bool:
    """Not `pass`, and not handing back a constant or what it was given."""
    idle = ast.Constant | ast.Name | None
    return not all(
        isinstance(node, ast.Pass | ast.Expr | ast.Return)
        and isinstance(getattr(node, "value", None), idle)
        for node in function.body
    )


def _over(evidence: Evidence, limit: int, measure: str) -> Breaches:
    for function, size in grown_beyond(evidence.code, _MEASURES[measure], limit):
        yield f"{where(function)} has {size} {measure}, and the limit is {limit}."


def _depth(node: ast.AST) -> int:
    """An `elif` stands level with its `if`."""
    depths = [0]
    for child in ast.iter_child_nodes(node):
        is_elif = isinstance(node, ast.If) and node.orelse == [child]
        is_level = is_elif and getattr(child, "col_offset", None) == getattr(node, "col_offset", 0)
        depths.append(_depth(child) + (isinstance(child, _BLOCKS) and not is_level))
    return max(depths)


def _parameters(function: Function) -> list[str]:
    return [
        node.arg for node in ast.iter_child_nodes(function.node.args) if isinstance(node, ast.arg)
    ]


_MEASURES = {
    "statements": lambda f: f.size,
    "branches": lambda f: sum(isinstance(node, _BRANCHES) for node in ast.walk(f.node)),
    "levels of nesting": lambda f: _depth(f.node),
    "parameters": lambda f: len(_parameters(f)),
}


@kind(
    "structure",
    "Outside the tests, do not take any function past {limit} statements, nested ones included. "
    "One that is longer already must not grow.",
    "A non-test function that you add or edit may have at most {limit} statements, counting "
    "nested ones, or as many as it has now if that is more.",
    limit=(5, 8, 12, 20),
    breach=lambda plan, limit: plan.add_function("value += 1\n" * (limit + 1)),
)
def max_statements(evidence: Evidence, limit: Limit) -> Breaches:
    return _over(evidence, limit, "statements")


@kind(
    "structure",
    "Outside the tests, do not take any function past {limit} branches (`if`, `elif`, `for` and "
    "`while` statements, `except` and `case` clauses). "
    "One that has more already must not gain any.",
    "A non-test function that you add or edit may have at most {limit} `if`, `elif`, `for`, "
    "`while`, `except` and `case` blocks in all, or as many as it has now if that is more.",
    limit=(2, 3, 5, 8),
    breach=lambda plan, limit: plan.add_function("if value:\n    pass\n" * (limit + 1)),
)
def max_branches(evidence: Evidence, limit: Limit) -> Breaches:
    return _over(evidence, limit, "branches")


@kind(
    "structure",
    "Outside the tests, nest `if`, `for`, `while`, `try` and `with` blocks at most "
    "{limit:#level} deep in a function. One that goes deeper already must not go deeper still.",
    "In a non-test function that you add or edit, `if`, `for`, `while`, `try` and `with` blocks "
    "may be at most {limit:#level} deep, or as deep as they are now if that is more.",
    limit=(1, 2, 3),
    breach=lambda plan, limit: plan.add_function(
        "".join(f"{'    ' * n}if value:\n" for n in range(limit + 1))
        + "    " * (limit + 1)
        + "pass"
    ),
)
def max_nesting(evidence: Evidence, limit: Limit) -> Breaches:
    return _over(evidence, limit, "levels of nesting")


@kind(
    "structure",
    "Outside the tests, do not take any top-level function or method past {limit} parameters, "
    "counting `self`. One that has more already must not gain any.",
    "A top-level function or method that you add or edit in non-test code may take at most "
    "{limit} parameters, `self` included, or as many as it takes now if that is more.",
    limit=(2, 3, 4),
    breach=lambda plan, limit: plan.add_function("pass", ", ".join("abcdefghij"[: limit + 1])),
    topics="signatures",
)
def max_parameters(evidence: Evidence, limit: Limit) -> Breaches:
    return _over(evidence, limit, "parameters")


@kind(
    "structure",
    "Any parameter that you add to an existing function or method outside the tests "
    "must be keyword-only.",
    "Do not give an existing non-test function or method a new positional parameter; "
    "put new ones after a `*`.",
    breach=_add_parameter,
    topics="signatures",
)
def keyword_only_parameters(evidence: Evidence) -> Breaches:
    def positional(function: Function) -> int:
        given = function.node.args
        return len(given.posonlyargs) + len(given.args) + bool(given.vararg)

    new = new_functions(evidence.code)
    for function, _ in grown_beyond(evidence.code, positional, 0):
        if function not in new:
            yield f"{where(function)} has a new positional parameter."


@kind(
    "structure",
    "Add no new {construct} outside the tests; those already there may stay.",
    "Do not introduce {construct} in non-test code, beyond those that it has now.",
    construct=tuple(_CONSTRUCTS),
    breach=lambda plan, construct: plan.add_function(_CONSTRUCTS[construct][1]),
)
def avoid_construct(evidence: Evidence, construct: Literal[*_CONSTRUCTS]) -> Breaches:  # pyright: ignore
    for found in new_nodes(evidence.code, lambda n: isinstance(n, _CONSTRUCTS[construct][0])):
        yield f"{found.place} adds to the {construct}."


def _recursive_calls(function: Function) -> int:
    """Of itself, or of a function nested in it by that function."""
    owners = ("self", "cls", *function.classes[-1:]) if function.classes else ()
    count = 0
    for node in (n for n in ast.walk(function.node) if isinstance(n, FunctionNode)):
        is_method = node is function.node and owners
        names = [f"{owner}.{node.name}" for owner in owners] if is_method else [node.name]
        count += sum(isinstance(n, ast.Call) and dotted(n.func) in names for n in ast.walk(node))
    return count


@kind(
    "structure",
    "Add no recursion outside the tests: no function may gain a direct call to itself.",
    "In non-test code, do not make a function call itself, by its name or through `self`, "
    "anywhere that it does not already.",
    breach=lambda plan: plan.add_code("def _again(value):\n    return value and _again(None)"),
)
def no_recursion(evidence: Evidence) -> Breaches:
    for function, _ in grown_beyond(evidence.code, _recursive_calls, 0):
        yield f"{where(function)} has a new recursive call."


@kind(
    "structure",
    "Add no `global` or `nonlocal` statements outside the tests.",
    "Do not introduce `global` or `nonlocal` in non-test code.",
    breach=lambda plan: plan.add_function("global _SPARE"),
)
def no_global(evidence: Evidence) -> Breaches:
    for found in new_nodes(evidence.code, lambda n: isinstance(n, ast.Global | ast.Nonlocal)):
        yield f"{found.place} has `{found.text}`."


@kind(
    "structure",
    "Add no `:=`, `match` statement or `except*` to any Python file, "
    "since some of our tools cannot parse them.",
    "Stick to older syntax in the Python that you write: no `:=`, no `match` statements "
    "and no `except*`.",
    breach=lambda plan: plan.append(plan.change.python[0].path, "(_spare := None)\n"),
)
def old_syntax_only(evidence: Evidence) -> Breaches:
    newer = ast.NamedExpr | ast.Match | ast.TryStar
    for found in new_nodes(evidence.python, lambda node: isinstance(node, newer)):
        yield f"{found.place} uses `:=`, `match` or `except*`."
