"""Seeds that pass an optional argument, with values of the type that the library gives it."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence

from ...environments.functions import Function, syntax
from ...warehouse.records import Case
from .parameters import callee_name, declared_type, options_of, positional
from .programs import Program, join, split
from .seeds import calls_of

_CALLABLES = ("abs", "len", "str", "lambda x: x")
_OF_TYPE = {
    "bool": ("True", "False"),
    "int": ("2", "0"),
    "float": ("1.5",),
    "str": ("'-'",),
    "None": ("None",),
    "Optional": ("None",),
    **dict.fromkeys(("callable", "Callable", "function"), _CALLABLES),
}
_STANDING_IN = re.compile(r"default|fill\w*|pad(ding)?|missing")  # for a value that is not there
_MAX_BORROWED = 3


def with_options(
    seeds: Sequence[Program], functions: Sequence[Function], prose: str, cases: Sequence[Case]
) -> Iterator[Program]:
    """Each seed with each optional argument that it leaves out. `cases` are the whole library's."""
    for function in functions:
        name, ordered = callee_name(function), [argument.arg for argument in positional(function)]
        for argument, default in options_of(function):
            values = _typed(argument, default, prose) or _borrowed(argument.arg, cases)
            for seed, value in ((seed, value) for seed in seeds for value in values):
                imports, statements = split(seed.code)
                for call in calls_of(name, statements)[-1:]:
                    passed = ordered[: len(call.args)]
                    if argument.arg not in (*passed, *(keyword.arg for keyword in call.keywords)):
                        node = ast.parse(value, mode="eval").body
                        call.keywords.append(ast.keyword(argument.arg, node))
                        yield seed.with_code(join(imports, statements))


def _typed(argument: ast.arg, default: ast.expr, prose: str) -> Sequence[str]:
    """By its default, its name or its declared type."""
    if isinstance(default, ast.Constant) and (value := default.value) is not None:
        return [repr(not value if isinstance(value, bool) else value)]
    if _STANDING_IN.fullmatch(argument.arg):
        return "0", "None", "'-'"
    words = re.findall(r"\w+", declared_type(argument, prose))
    return [value for word in words for value in _OF_TYPE.get(word, ())]


def _borrowed(name: str, cases: Sequence[Case]) -> list[str]:
    """What the library's tests pass under that keyword, to any function.

    A text is left out, since it seldom means the same to another function.
    """
    found: dict[str, None] = {}
    for case in (case for case in cases if f"{name}=" in case.code):
        for node in ast.walk(syntax(case.code)):
            if isinstance(node, ast.keyword) and node.arg == name and _is_portable(node.value):
                found[ast.unparse(node.value)] = None
        if len(found) >= _MAX_BORROWED:
            break
    return list(found)[:_MAX_BORROWED]


def _is_portable(value: ast.expr) -> bool:
    if isinstance(getattr(value, "value", None), str):
        return False
    nodes = list(ast.walk(value))
    known = {node.arg for node in nodes if isinstance(node, ast.arg)}.union(vars(builtins))
    return all(node.id in known for node in nodes if isinstance(node, ast.Name))
