"""Constraint kinds. One definition gives a kind's wordings, parameters and check.

A check yields one sentence for each way in which a change breaks the rule, so none means it holds.
"""

import ast
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..environments.functions import UNPRINTABLE, Module, first_line
from ..environments.projects import is_test_path
from ..environments.trees import Tree, edited
from ..warehouse.errors import unknown_choice
from ..warehouse.records import Constraint, ConstraintOutcome
from .changes import Change, Unreadable, comments, imported_names

Breaches = Iterator[str]
Checker = Callable[..., Breaches]


@dataclass(frozen=True)
class Kind:
    check: Checker
    wordings: tuple[str, ...]
    # For each parameter, the values to draw from. None depends on where the fix lies.
    choices: Mapping[str, Sequence[Any]]
    # Turns a solution into one that meets the rule, by changing comments only.
    adapt: Callable[..., Tree] | None
    about_code: bool


KINDS: dict[str, Kind] = {}


@dataclass(frozen=True)
class Result:
    kind: str
    outcome: ConstraintOutcome
    reason: str


def check(constraint: Constraint, change: Change) -> Result:
    name = constraint.kind
    if name not in KINDS:
        return Result(name, "error", unknown_choice("constraint kind", name, KINDS))
    if KINDS[name].about_code and not change.python:
        return Result(name, "not_applicable", "No Python file was changed.")
    parameters = json.loads(constraint.parameters)
    try:
        breach = next(KINDS[name].check(change, **parameters), None)
    except UNPRINTABLE:
        breach = "A changed file is nested too deeply, or holds too large a number, to be checked."
    except Unreadable as error:
        breach = f"{error}."
    return Result(name, "fail", breach) if breach else Result(name, "pass", "The rule holds.")


def _kind(
    *wordings: str,
    about_code: bool = False,
    adapt: Callable[..., Tree] | None = None,
    **choices: Sequence[Any],
) -> Callable[[Checker], Checker]:
    def register(checker: Checker) -> Checker:
        KINDS[checker.__name__] = Kind(checker, wordings, choices, adapt, about_code)
        return checker

    return register


@_kind(
    "The number of files that you change, add or delete may be at most {limit}.",
    "Limit on files in the patch, new and deleted ones included: {limit}.",
    limit=(1, 2, 3),
)
def max_files(change: Change, limit: int) -> Breaches:
    if len(change.files) > limit:
        yield f"{len(change.files)} files were changed, and the limit is {limit}."


@_kind(
    "Keep the diff small: at most {limit} lines added and removed in total, one statement a line.",
    "Added plus removed lines may not exceed {limit}. Statements that share a line each count.",
    limit=(12, 20, 30, 50),
)
def max_changed_lines(change: Change, limit: int) -> Breaches:
    count = sum(len(file.added) + len(file.removed) for file in change.files)
    count += sum(file.packed_statements for file in change.python)
    if count > limit:
        yield f"{count} lines were added or removed, and the limit is {limit}."


@_kind("Do not add any files.", "Work within the existing files, and leave no new ones behind.")
def no_new_files(change: Change) -> Breaches:
    yield from (f"{file.path} is new." for file in change.files if file.before is None)


@_kind(
    "Leave the existing test files exactly as they are.",
    "Do not edit or delete any test file that is already there.",
)
def leave_tests(change: Change) -> Breaches:
    for file in change.files:
        if file.before is not None and is_test_path(file.path):
            yield f"{file.path} was changed."


@lru_cache(maxsize=128)
def _signatures(module: Module) -> set[tuple[str, str]]:
    found = set()
    for function in module.functions:
        arguments = function.node.args
        named = (arguments.posonlyargs, arguments.args, arguments.kwonlyargs)
        names = [[argument.arg for argument in group] for group in named]
        starred = [argument and argument.arg for argument in (arguments.vararg, arguments.kwarg)]
        defaults = [d and ast.dump(d) for d in (*arguments.defaults, *arguments.kw_defaults)]
        found.add((function.name, repr((names, starred, defaults))))
    return found


@_kind(
    "Every existing function and method must keep its name, parameters and default values.",
    "Do not remove or rename a function or method, or change its parameters or their defaults.",
    about_code=True,
)
def keep_signatures(change: Change) -> Breaches:
    for file in change.python:
        for name, _ in sorted(_signatures(file.old) - _signatures(file.new)):
            yield f"{name} in {file.path} is gone or has another signature."


@_kind(
    "Add no imports: in each file, use only what it already imports.",
    "Do not import anything into a file that it does not import already.",
    about_code=True,
)
def no_new_imports(change: Change) -> Breaches:
    for file in change.python:
        for name in sorted(imported_names(file.new) - imported_names(file.old)):
            yield f"{file.path} now imports {name}."


_CONSTRUCTS: dict[str, tuple[type[ast.AST], ...]] = {
    "`while` loops": (ast.While,),
    "`lambda` expressions": (ast.Lambda,),
    "`try` statements": (ast.Try, ast.TryStar),
    "conditional expressions (`a if c else b`)": (ast.IfExp,),
    "comprehensions or generator expressions": (ast.comprehension,),
}


@_kind(
    "Add no new {construct}.",
    "Do not introduce {construct}; those already in the code may stay.",
    about_code=True,
    construct=tuple(_CONSTRUCTS),
)
def avoid_construct(change: Change, construct: str) -> Breaches:
    def count(node: ast.AST) -> int:
        return sum(isinstance(inner, _CONSTRUCTS[construct]) for inner in ast.walk(node))

    def by_place(module: Module) -> Counter[str]:
        counts: Counter[str] = Counter()
        for function in module.functions:
            counts[function.name] += count(function.node)
        counts["the module's top level"] = count(module.node) - counts.total()
        return counts

    for file in change.python:
        for place in by_place(file.new) - by_place(file.old):
            yield f"There are new {construct} in {place} of {file.path}."


@_kind(
    "No Python line that you add or alter may be longer than {limit} characters.",
    "Keep every Python line that you write or edit within {limit} characters.",
    about_code=True,
    limit=(72, 79, 88),
)
def line_length(change: Change, limit: int) -> Breaches:
    for file in change.python:
        lines = (file.after or b"").splitlines()
        for number in file.added:
            if (length := len(lines[number - 1].decode("utf-8-sig", "replace"))) > limit:
                yield f"Line {number} of {file.path} has {length} characters."


@_kind(
    "Write no new `#` comments in Python files.",
    "Let the code speak for itself: do not add or reword `#` comments in Python files.",
    about_code=True,
)
def no_new_comments(change: Change) -> Breaches:
    for file in change.python:
        old, new = (Counter(text for _, text in comments(m)) for m in (file.old, file.new))
        yield from (f"{file.path} has the new comment {text!r}." for text in new - old)


def _add_markers(change: Change, marker: str) -> Tree:
    contents = {}
    for file in change.python:
        lines = list(file.new.lines)
        for function in reversed(file.changed_functions):
            first = (function.body or function.node.body)[0]
            comment = file.new.indent(first) + marker.encode() + file.new.newline
            lines.insert(first_line(first) - 1, comment)
        contents[file.path] = b"".join(lines)
    return edited(change.after, contents)


@_kind(
    "Put the comment `{marker}` inside every function or method that you change or add.",
    "Mark each function or method that you edit or add with a `{marker}` comment in its body.",
    about_code=True,
    adapt=_add_markers,
    marker=("# changed", "# needs review", "# audit: edited"),
)
def marker_comment(change: Change, marker: str) -> Breaches:
    for file in change.python:
        marked = {line for line, text in comments(file.new) if text.endswith(marker)}
        for function in file.changed_functions:
            if marked.isdisjoint(range(function.line, function.end_with_comments + 1)):
                yield f"{function.name} in {file.path} lacks the comment {marker!r}."
