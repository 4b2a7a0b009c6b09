"""How the code that was written reads, and how it deals with errors."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from ....environments.functions import Edit, Function, FunctionNode, Module
from ...changes import comments
from ..definition import Breaches, Limit, Text, kind
from ..evidence import Evidence
from ..novelty import called, dotted, new_nodes, where
from ..plans import Plan

_CATCH_ALL = "try:\n    return value[0]\nexcept Exception:\n    return None"
_DEBUGGING = re.compile(r"(builtins\.)?(print|breakpoint)|(pprint\.)?p?pprint|.*\bset_trace")
_SUPPRESSION = re.compile(
    r"(?i)#\s*((\w+:\s*)?noqa|(type|pyright|ty):\s*ignore|pragma:?\s*no\s*(cover|branch)"
    r"|pylint:\s*(disable|skip)|mypy:\s*(ignore|disable)|nosec)"
)
_FORMATS = {"f-strings": 'f"{value}"', "`str.format`": '"{}".format(value)', "`%`": '"%s" % value'}
_STRING_OR_COMMENT = re.compile(r"""(?s)#[^\n]*|('{3}|"{3}|['"])(?:\\.|[^\\])*?\1""")
_QUOTES = {"single": "'", "double": '"'}


def _catches_all(node: ast.AST) -> bool:
    if not isinstance(node, ast.ExceptHandler):
        return False
    names = (dotted(name).rpartition(".")[2] for name in getattr(node.type, "elts", [node.type]))  # pyright: ignore[reportArgumentType]
    return node.type is None or not {"Exception", "BaseException"}.isdisjoint(names)


@kind(
    "style",
    "Outside the tests, add no bare `except:`, and no handler for `Exception` or `BaseException`.",
    "Any `except` clause that you add to non-test code must name specific exceptions, "
    "not `Exception` or `BaseException`.",
    breach=lambda plan: plan.add_function(_CATCH_ALL),
    topics="try",
)
def no_catch_all(evidence: Evidence) -> Breaches:
    for found in new_nodes(evidence.code, _catches_all):
        yield f"{found.place} catches every exception."


@kind(
    "style",
    "Add no new `try` statements outside the tests.",
    "Do not introduce a `try` block in non-test code; the existing ones may stay.",
    breach=lambda plan: plan.add_function(_CATCH_ALL),
    topics="try",
)
def no_new_try(evidence: Evidence) -> Breaches:
    for found in new_nodes(evidence.code, lambda node: isinstance(node, ast.Try | ast.TryStar)):
        yield f"{found.place} starts a new `try` statement."


def _unchained(module: Module) -> Iterator[ast.Raise]:
    for handler in (n for n in ast.walk(module.node) if isinstance(n, ast.ExceptHandler)):
        for node in (n for n in ast.walk(handler) if isinstance(n, ast.Raise) and n.exc):
            is_same = handler.name is not None and dotted(node.exc or node) == handler.name
            if not is_same and (node.cause is None or isinstance(node.cause, ast.Constant)):
                yield node


@kind(
    "style",
    "Outside the tests, whenever you add a `raise` of a new exception inside an `except` block, "
    "chain it to the original with `from` (not `from None`).",
    "In non-test code, a new exception that you raise in an `except` block must keep its cause: "
    "write `raise ... from error`.",
    breach=lambda plan: plan.add_function(_CATCH_ALL.replace("return None", "raise KeyError(0)")),
    topics="try",
)
def chain_errors(evidence: Evidence) -> Breaches:
    unchained = {n for f in evidence.code for m in (f.old, f.new) for n in _unchained(m)}
    for found in new_nodes(evidence.code, unchained.__contains__):
        yield f"{found.place} raises without its cause."


def _named_texts(evidence: Evidence) -> dict[ast.AST, ast.expr]:
    """For each use of a name, what was last assigned to it above."""
    found = {}
    for module in (module for file in evidence.code for module in (file.old, file.new)):
        latest: dict[str, ast.expr] = {}
        nodes = [n for n in ast.walk(module.node) if isinstance(n, ast.Assign | ast.Name | ast.arg)]
        for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset)):
            if isinstance(node, ast.Assign):
                latest |= {dotted(target): node.value for target in node.targets}
            elif isinstance(node, ast.arg):
                latest.pop(node.arg, None)
            elif node.id in latest:
                found[node] = latest[node.id]
    return found


def _message(node: ast.AST, named: dict[ast.AST, ast.expr]) -> ast.Constant | ast.JoinedStr | None:
    """The string with which a raised exception's first argument starts."""
    call = node.exc if isinstance(node, ast.Raise) else None
    given = [*call.args, *(k.value for k in call.keywords)] if isinstance(call, ast.Call) else []
    part = named.get(given[0], given[0]) if given else None
    while isinstance(part, ast.BinOp) or (isinstance(part, ast.Call) and called(part) == "format"):
        part = part.left if isinstance(part, ast.BinOp) else getattr(part.func, "value", None)
    return part if isinstance(part, ast.JoinedStr) or _is_text(part) else None  # pyright: ignore[reportReturnType]


def _is_text(node: object) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


@kind(
    "style",
    "Outside the tests, the message text in any `raise` statement that you add "
    "must start with {prefix:code}.",
    "Begin the message with {prefix:code} in every new `raise` statement that you write "
    "in non-test code.",
    prefix=("Error:", "Invalid:", "[check]"),
    breach=lambda plan, prefix: plan.add_function('raise ValueError("It is wrong.")'),
)
def error_prefix(evidence: Evidence, prefix: Text) -> Breaches:
    named = _named_texts(evidence)

    def lacks_prefix(node: ast.AST) -> bool:
        text = _message(node, named)
        first = next(iter(text.values), None) if isinstance(text, ast.JoinedStr) else text
        return text is not None and not str(getattr(first, "value", "")).startswith(prefix)

    for found in new_nodes(evidence.code, lacks_prefix):
        yield f"{found.place} raises a message that does not start with {prefix!r}."


@kind(
    "style",
    "Add no `assert` statements outside the tests.",
    "Keep `assert` for tests: do not add one to any other code.",
    breach=lambda plan: plan.add_function("assert value"),
)
def no_assert(evidence: Evidence) -> Breaches:
    for found in new_nodes(evidence.code, lambda node: isinstance(node, ast.Assert)):
        yield f"{found.place} has an `assert`."


@kind(
    "style",
    "Leave no new `print`, `pprint`, `breakpoint` or `set_trace` calls in any Python file.",
    "Take your debugging out before you finish: the Python that you submit may have no added "
    "`print`, `pprint`, `breakpoint` or `set_trace` call.",
    breach=lambda plan: plan.append(plan.change.python[0].path, "def _spare():\n    print()\n"),
)
def no_debugging(evidence: Evidence) -> Breaches:
    def is_debugging(node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and bool(_DEBUGGING.fullmatch(dotted(node.func)))

    for found in new_nodes(evidence.python, is_debugging):
        yield f"{found.place} calls {called(found.node)}."


@kind(
    "style",
    "No Python line that you add or alter may be longer than {limit} characters.",
    "Keep every Python line that you write or edit within {limit} characters.",
    limit=(60, 72, 79, 88),
    breach=lambda plan, limit: plan.append(plan.change.python[0].path, f"_S = '{'x' * limit}'\n"),
)
def line_length(evidence: Evidence, limit: Limit) -> Breaches:
    for file in evidence.python:
        lines = (file.after or b"").splitlines()
        for number in file.added:
            if (length := len(lines[number - 1].decode("utf-8-sig", "replace"))) > limit:
                yield f"Line {number} of {file.path} has {length} characters."


def _format_style(node: ast.AST, named: dict[ast.AST, ast.expr]) -> str | None:
    if isinstance(node, ast.JoinedStr):
        return "f-strings"
    if (
        isinstance(node, ast.BinOp)
        and isinstance(node.op, ast.Mod)
        and _is_text(named.get(node.left, node.left))
    ):
        return "`%`"
    owner = getattr(node.func, "value", node) if isinstance(node, ast.Call) else node
    return (
        "`str.format`" if called(node) == "format" and _is_text(named.get(owner, owner)) else None
    )


@kind(
    "style",
    "Of f-strings, `str.format` and `%`, use only {style} in any string formatting "
    "that you add outside the tests.",
    "Format new strings in non-test code with {style}, and not with the other two of "
    "f-strings, `str.format` and `%`.",
    style=tuple(_FORMATS),
    breach=lambda plan, style: plan.add_function(f"return {', '.join(_FORMATS.values())}"),
)
def string_formatting(evidence: Evidence, style: Literal[*_FORMATS]) -> Breaches:  # pyright: ignore
    named = _named_texts(evidence)
    for found in new_nodes(
        evidence.code, lambda node: _format_style(node, named) not in (None, style)
    ):
        yield f"{found.place} formats with {_format_style(found.node, named)}."


@kind(
    "style",
    "Use {quotes} quotes for the strings that you add outside the tests. Triple-quoted strings, "
    "and strings that contain a quote character, are exempt.",
    "Write new string literals in non-test code with {quotes} quotes, unless they are "
    "triple-quoted or have a quote character in them.",
    quotes=tuple(_QUOTES),
    breach=lambda plan, quotes: plan.add_function("return 'spare one', \"spare two\""),
)
def quote_style(evidence: Evidence, quotes: Literal["single", "double"]) -> Breaches:
    def is_string(node: ast.AST) -> bool:
        is_constant = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
        return is_constant or isinstance(node, ast.JoinedStr)

    found = new_nodes(evidence.code, is_string, edited=True)
    fields = {
        n
        for f in found
        if isinstance(f.node, ast.JoinedStr)
        for n in ast.walk(f.node)
        if n is not f.node
    }
    for each in (each for each in found if each.node not in fields):
        # One literal may be written in several pieces.
        for piece in (found[0] for found in _STRING_OR_COMMENT.finditer(each.text)):
            plain = re.fullmatch(r"""(['"])[^'"]*\1""", piece)
            if plain and plain[1] != _QUOTES[quotes]:
                yield f"{each.place} has the string {piece[:60]}."


def _bound(module: Module) -> set[tuple[str, str]]:
    """Each variable and parameter, with its function. Those outside all have none."""
    inner = {node: f.name for f in module.functions for node in ast.walk(f.node)}
    stored = (n for n in ast.walk(module.node) if isinstance(getattr(n, "ctx", None), ast.Store))
    named = (n for n in ast.walk(module.node) if isinstance(n, ast.arg | ast.ExceptHandler))
    names = (
        (n, getattr(n, "id", None) or getattr(n, "arg", None) or getattr(n, "name", None))
        for n in (*stored, *named)
    )
    return {(inner.get(node, ""), name) for node, name in names if name}


@kind(
    "style",
    "Every variable or parameter that you introduce outside the tests needs a name of at least "
    "{length} characters, loop variables included. Only `_` and `cls` are exempt.",
    "Do not coin short names in non-test code: apart from `_` and `cls`, new variables and "
    "parameters, even in comprehensions, must be {length} or more characters long.",
    length=(2, 3, 4),
    breach=lambda plan, length: plan.add_function("q = value"),
)
def descriptive_names(evidence: Evidence, length: Limit) -> Breaches:
    for file in evidence.code:
        for _, name in sorted(_bound(file.new) - _bound(file.old)):
            if len(name) < length and name not in ("_", "cls"):
                yield f"{file.path} has the new name {name}."


def _unannotated(function: Function) -> list[ast.arg]:
    given = [n for n in ast.iter_child_nodes(function.node.args) if isinstance(n, ast.arg)]
    return [node for node in given if node.annotation is None and node.arg not in ("self", "cls")]


def _annotations(function: Function) -> Iterator[Edit]:
    module, node = function.module, function.node
    for argument in _unannotated(function):
        yield Edit(module.end(argument), module.end(argument), b": object")
    if node.returns is None:
        ends = [module.end(n) for n in ast.walk(node.args) if isinstance(n, ast.arg | ast.expr)]
        close = re.compile(rb"\)\s*:").search(module.data, max(ends, default=module.start(node)))
        at = close.start() + 1 if close else 0
        yield Edit(at, at, b" -> object")


@kind(
    "style",
    "Outside the tests, every top-level function or method that you add or edit must have type "
    "annotations on all its parameters (except `self` and `cls`) and on its return value.",
    "Fully annotate each top-level function or method that you touch in non-test code: "
    "the return type, and every parameter but `self` and `cls`.",
    meet=lambda plan: plan.edit_functions(_annotations),
    breach=lambda plan: plan.add_function("pass"),
)
def annotate_functions(evidence: Evidence) -> Breaches:
    for function in evidence.functions:
        yield from (f"{where(function)} has no type for {a.arg}." for a in _unannotated(function))
        if function.node.returns is None:
            yield f"{where(function)} has no return type."


def _in_bodies(module: Module) -> Iterator[ast.AST]:
    functions = (node for node in ast.walk(module.node) if isinstance(node, FunctionNode))
    return (node for function in functions for part in function.body for node in ast.walk(part))


@kind(
    "style",
    "Outside the tests, write no new number other than 0, 1, -1, 2 or -2 in a function's body; "
    "give it a named constant at module or class level instead.",
    "Avoid magic numbers in non-test functions: any numeric literal that you add or change, "
    "apart from 0, ±1 and ±2, belongs in a constant outside the function.",
    breach=lambda plan: plan.add_function("return value * 86413"),
)
def named_constants(evidence: Evidence) -> Breaches:
    inner = {node for f in evidence.code for m in (f.old, f.new) for node in _in_bodies(m)}

    def is_magic(node: ast.AST) -> bool:
        value = node.value if isinstance(node, ast.Constant) else None
        return isinstance(value, int | float | complex) and value not in (0, 1, 2) and node in inner

    for found in new_nodes(evidence.code, is_magic, edited=True):
        yield f"{found.place} has the number {found.text[:40]}."


@kind(
    "style",
    "Add no comments that silence a linter, a type checker or coverage, such as `# noqa`, "
    "`# type: ignore` or `# pragma: no cover`.",
    "Do not suppress lint, type or coverage warnings with new comments "
    "(`# noqa`, `# type: ignore`, `# pylint: disable`, `# pragma: no cover` and the like).",
    breach=lambda plan: _silence(plan),
    topics="comment-ban",
)
def no_suppressions(evidence: Evidence) -> Breaches:
    def marks(module: Module) -> Counter[str]:
        texts = (text for _, text in comments(module))
        return Counter(found[0] for text in texts for found in _SUPPRESSION.finditer(text))

    for file in evidence.python:
        yield from (
            f"{file.path} has a new `{mark}`." for mark in marks(file.new) - marks(file.old)
        )


def _silence(plan: Plan) -> None:
    plan.append(plan.change.python[0].path, "_SPARE = None  # noqa\n")
