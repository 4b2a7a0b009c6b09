"""Asks a model for a fault in one function, and makes a flaw of its reply.

Only changed lines of code are taken from the reply. The signature, docstring, comments and layout
stay the library's own, so that nothing but behaviour marks the place.
"""

import ast
import builtins
import io
import re
import textwrap
import tokenize
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import partial

from ..warehouse.ids import digest
from ..warehouse.records import FunctionCoverage
from .flaws import Flaw
from .functions import (
    UNPRINTABLE,
    Edit,
    Function,
    FunctionNode,
    first_line,
    last_line,
    outline,
    parse,
)
from .statements import render

OPERATOR = "model"
_SORTS = 6  # that the template names
_MAX_CHANGED_LINES = 10  # added and removed
_MAX_FUNCTION_LINES = 120
_TELLING = re.compile(
    r"bug(s|gy|ged)?|fault(s|y)?|flaw(s|ed)?|wrong(ly)?|broken|(in)?correct(ly)?|subtl[ey]|sneaky"
    r"|intentional(ly)?|deliberate(ly)?|injected|mutant|mutated|mistake|oops|fixme|todo|hack|pytest"
)
_REACHING_OUT = ("open", "eval", "exec", "compile", "print", "input", "breakpoint", "exit", "quit")


class Unusable(Exception):
    """A reply that cannot become part of a task. `reason` is that of its rejection."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail


def can_be_given_a_fault(function: Function, coverage: FunctionCoverage) -> bool:
    """A task needs one case to show, and another to hide."""
    is_fit = function.size >= 2 and len(function.span) <= _MAX_FUNCTION_LINES
    return is_fit and len(coverage.case_ids) >= 2 and function.module.owns_lines(function.body[0])


def fault_prompts(project: str, function: Function) -> list[str]:
    """Each suggests another sort of fault. None holds a test, so none can be aimed at."""
    source = _text(function, function.line).replace("\r\n", "\n")
    first = int(digest(function.module.path, function.name), 16)
    prompt = partial(
        render,
        "ask_fault",
        project=project,
        name=function.name,
        path=function.module.path,
        source=textwrap.dedent(source) if parse(textwrap.dedent(source)) else source,
        lines=_MAX_CHANGED_LINES // 2,
    )
    return [prompt(variant=first + number) for number in range(_SORTS)]


def read_fault(function: Function, coverage: FunctionCoverage, code: str) -> Flaw:
    """`code` is the model's version of the function. Raises Unusable."""
    try:
        changes = list(_changes(function, _body_in(code, function)))
        whole = _flaw(function, coverage, changes)
        if not whole.is_valid:
            raise Unusable("unusable_reply", "its code does not compile")
        if outline(whole.faulty_node()) == outline(function.node):
            raise Unusable("unusable_reply", "it changes no code")
        meaning = ast.dump(whole.faulty_node())
        for change in changes[:]:  # those that only have other quotes or spaces are undone
            fewer = _flaw(function, coverage, rest := [c for c in changes if c is not change])
            if fewer.is_valid and ast.dump(fewer.faulty_node()) == meaning:
                changes = rest
    except (*UNPRINTABLE, SyntaxError, tokenize.TokenError):
        raise Unusable("unusable_reply", "its code cannot be read") from None
    data = function.module.data
    size = sum(len(part.splitlines()) for c in changes for part in (data[c.start : c.end], c.text))
    if size > _MAX_CHANGED_LINES:
        raise Unusable("fault_too_large", f"{size} lines are added or removed")
    flaw = _flaw(function, coverage, changes)
    if sign := next(_signs(flaw), None):
        raise Unusable("fault_stands_out", sign)
    return flaw


def _text(function: Function, first: int) -> str:
    return b"".join(function.module.lines[first - 1 : last_line(function.node)]).decode()


def _body_in(code: str, function: Function) -> list[str]:
    """The lines of code after its docstring, indented as the library's are."""
    code = code.replace("\r\n", "\n").replace("\r", "\n")
    source = code if parse(code) else f"if 1:\n{code}"
    name, nodes = function.node.name, ast.walk(parse(source) or ast.Pass())
    node = next((n for n in nodes if isinstance(n, FunctionNode) and n.name == name), None)
    if node is None or not (body := node.body[ast.get_docstring(node) is not None :]):
        raise Unusable("unusable_reply", f"it holds no valid definition of {name}")
    lines = _without_comments(source)[first_line(body[0]) - 1 : last_line(node)]
    theirs, ours = lines[0][: body[0].col_offset], function.module.indent(function.body[0]).decode()
    return [ours + x[len(theirs) :] if x.startswith(theirs) else x for x in lines if x]


def _without_comments(source: str) -> list[str]:
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    return [line.rstrip() for line in lines]


def _changes(function: Function, theirs: list[str]) -> Iterator[Edit]:
    """Edits of whole lines, in order, that give the function's body these lines of code."""
    module, first = function.module, first_line(function.body[0])
    bare = _without_comments(_text(function, function.line))
    ours = {n: text for n, text in enumerate(bare, function.line) if text and n >= first}
    numbers, matcher = list(ours), SequenceMatcher(None, list(ours.values()), theirs, False)
    for tag, start, end, their_start, their_end in matcher.get_opcodes():
        old, new = numbers[start:end], [text.encode() for text in theirs[their_start:their_end]]
        if tag == "equal":
            continue
        for number, text in zip(old, new, strict=False):
            comment = module.lines[number - 1][len(ours[number].encode()) :]
            yield module.replace_lines(number, number, text + comment)
        yield from (module.replace_lines(number, number) for number in old[len(new) :])
        if more := new[len(old) :]:
            after = numbers[end - 1] if end else first - 1
            yield module.replace_lines(after + 1, after, module.newline.join([*more, b""]))


def _flaw(function: Function, coverage: FunctionCoverage, changes: list[Edit]) -> Flaw:
    module = function.module
    body = module.replace_lines(first_line(function.body[0]), last_line(function.node))
    data = module.data[: body.end]
    for change in reversed(changes):
        data = change.applied_to(data)
    return Flaw(OPERATOR, function, coverage, Edit(body.start, body.end, data[body.start :]))


def _signs(flaw: Flaw) -> Iterator[str]:
    """What would point a reader to the edit, or is no part of an honest mistake."""
    before, after = flaw.function.node, flaw.faulty_node()
    words = _words(ast.unparse(after)) - _words(ast.unparse(before))
    yield from (f"it adds the word {word!r}" for word in sorted(words) if _TELLING.fullmatch(word))
    yield from (f"it adds `{line[:80]}`" for line in sorted(_asides(after) - _asides(before)))
    bound, read = _names(after)
    known = bound.union(*_names(flaw.function.module.node))
    harmless = {name for name in dir(builtins) if name[0] != "_" and name not in _REACHING_OUT}
    yield from (f"it uses `{name}`" for name in sorted(read - known - harmless))


def _words(code: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", code)}


def _asides(function: FunctionNode) -> set[str]:
    """Imports, and texts that stand in for comments."""
    return {
        ast.unparse(node)
        for node in ast.walk(function)
        if isinstance(node, ast.Import | ast.ImportFrom)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    }


def _names(top: ast.AST) -> tuple[set[str], set[str]]:
    """Those that are bound, and those that are read."""
    bound, read = set(), set()
    for node in ast.walk(top):
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        else:
            bound.update(getattr(node, field, None) for field in ("name", "asname", "arg"))
    return bound, read
