"""Weakens just those statements of some tests that a right solution fails."""

import ast
import copy
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ...environments.flaws import Edited
from ...environments.functions import Module, syntax
from ...environments.testing import GRADING, run_tests
from ...environments.trees import Tree, edited
from ...environments.workers import Worker
from ...warehouse.records import BaselineTest

_MAX_STEPS = 8
_EXPECTING = re.compile(r"(?i)raises|warns|suppress|deprecated")  # its body is meant to fail
_REPORTER = """
def __failed__(number, told=set()):
    number in told or told.add(number) or __import__("os").write(2, b"<failed %d>" % number)
"""

Place = tuple[str, int, int]


@dataclass(frozen=True)
class Witness:
    """A right library, and the seeds under which to run the tests on it."""

    library: Tree
    seeds: Sequence[int] = (0,)


@dataclass(frozen=True)
class Relaxed:
    tree: Tree  # with the weaker tests
    changes: list[tuple[str, int, str, str]]  # path, line, the old code and the new


def relax(
    worker: Worker,
    fixtures: Tree,
    tests: Sequence[BaselineTest],
    statements: Sequence[tuple[Module, ast.stmt]],
    witness: Witness,
    *,
    any_order: bool,
) -> Relaxed:
    """`fixtures` is all but the library. Only `statements`, and those within them, may change.

    The tests run with each statement in a `try` of its own, which shows all that fail. Each of
    those takes its next weaker form, down to `pass`, until none fails.
    """
    weakener = _Weakener(statements, any_order, is_steady=len(witness.seeds) == 1)
    for _ in range(_MAX_STEPS):
        worker.switch_to({**edited(fixtures, weakener.reporting()), **witness.library})
        runs = (run_tests(worker, tests, patience=GRADING, seed=n, log=True) for n in witness.seeds)
        if not weakener.weaken(
            {int(n) for r in runs for n in re.findall(r"<failed (\d+)>", r.log)}
        ):
            break
    edits, changes = [], []
    for module, node in weakener.outermost():
        new = ast.unparse(weakener.rebuilt(module.path, node))
        text = textwrap.indent(new, module.indent(node).decode()).lstrip()
        edits.append((module, module.replace(node, text)))
        changes.append((module.path, node.lineno, ast.unparse(node), new))
    return Relaxed(edited(fixtures, Edited(edits)), changes)


class _Weakener:
    def __init__(
        self, statements: Sequence[tuple[Module, ast.stmt]], any_order: bool, *, is_steady: bool
    ) -> None:
        self._statements = statements
        every = [(m.path, n) for m, top in statements for n in _within(top)]
        self._places = [_place(path, node) for path, node in every]
        # Where failures come by chance, a weaker form might only seem to help.
        self._forms = {
            _place(path, node): [*(_weaker(node, any_order) if is_steady else ()), ast.Pass()]
            for path, node in every
        }
        self._chosen: dict[Place, ast.stmt] = {}

    def weaken(self, numbers: Collection[int]) -> bool:
        places = [p for n, p in enumerate(self._places) if n in numbers and self._forms[p]]
        self._chosen.update((place, self._forms[place].pop(0)) for place in places)
        return bool(places)

    def outermost(self) -> Iterator[tuple[Module, ast.stmt]]:
        pending = list(self._statements)
        for module, node in pending:
            if _place(module.path, node) in self._chosen:
                yield module, node
            else:
                pending += [(module, inner) for block in _blocks(node) for inner in block]

    def rebuilt(self, path: str, node: ast.stmt, reporting: bool = False) -> ast.stmt:
        place = _place(path, node)
        new = copy.deepcopy(self._chosen.get(place, node))
        for block in _blocks(new):
            block[:] = [self.rebuilt(path, inner, reporting) for inner in block]
        if not reporting:
            return new
        number = self._places.index(place)
        guard = syntax(f"try: pass\nexcept BaseException: __failed__({number})").body[0]
        assert isinstance(guard, ast.Try)
        guard.body = [new]
        return guard

    def reporting(self) -> dict[str, bytes]:
        files, tops = {}, {_place(module.path, node) for module, node in self._statements}
        for module in dict.fromkeys(module for module, _ in self._statements):
            whole, path = syntax(module.data), module.path
            blocks = [b for n in ast.walk(whole) if isinstance(b := getattr(n, "body", 0), list)]
            for block in blocks:
                block[:] = [
                    self.rebuilt(path, node, True) if _place(path, node) in tops else node
                    for node in block
                ]
            futures = [getattr(node, "module", "") == "__future__" for node in whole.body]
            at = len(futures) - futures[::-1].index(True) if any(futures) else 0
            whole.body[at:at] = syntax(_REPORTER).body
            files[path] = ast.unparse(ast.fix_missing_locations(whole)).encode()
        return files


def _place(path: str, node: ast.stmt) -> Place:
    return path, node.lineno, node.col_offset


def _blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    """Those whose statements can be judged one by one."""
    if isinstance(node, ast.Try):
        return [*(handler.body for handler in node.handlers), node.orelse, node.finalbody]
    if isinstance(node, ast.With):
        return [] if _expects_failure(node) else [node.body]
    return [node.body, node.orelse] if isinstance(node, ast.If | ast.For | ast.While) else []


def _expects_failure(node: ast.With) -> bool:
    return any(_EXPECTING.search(ast.unparse(item.context_expr)) for item in node.items)


def _within(node: ast.stmt) -> list[ast.stmt]:
    return [node, *(each for block in _blocks(node) for inner in block for each in _within(inner))]


def _weaker(node: ast.stmt, any_order: bool) -> Iterator[ast.stmt]:
    """The forms that keep the most come first."""
    if ast.dump(plain := _without_patterns(copy.deepcopy(node))) != ast.dump(node):
        yield plain
    if isinstance(node, ast.With) and not _expects_failure(node):
        yield ast.If(ast.Constant(True), node.body, [])
    elif isinstance(node, ast.ImportFrom):
        if public := [alias for alias in node.names if not alias.name.startswith("_")]:
            yield ast.ImportFrom(node.module, public, node.level)
    elif isinstance(node, ast.Assert):
        yield from (ast.Assert(test, None) for test in _weaker_claims(node.test, any_order))
    elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call) and any_order:
        name = getattr(call.func, "attr", "")
        if re.fullmatch(r"assert(List|Tuple|Sequence)?Equal", name):
            yield ast.Expr(ast.Call(call.func, list(map(_sorted, call.args[:2])), []))


def _without_patterns(node: ast.stmt) -> ast.stmt:
    """The type of an error or a warning is still demanded."""
    heads = node.items if isinstance(node, ast.With) else [node] * isinstance(node, ast.Expr)
    for call in (n for head in heads for n in ast.walk(head) if isinstance(n, ast.Call)):
        if _EXPECTING.search(ast.unparse(call.func)):
            call.keywords = [keyword for keyword in call.keywords if keyword.arg != "match"]
            if isinstance(call.func, ast.Attribute) and "Regex" in call.func.attr:
                call.func.attr = call.func.attr.partition("Regex")[0]
                del call.args[1:2]
    return node


def _weaker_claims(test: ast.expr, any_order: bool) -> Iterator[ast.expr]:
    parts = test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else []
    if isinstance(test, ast.Compare) and [type(op) for op in test.ops] == [ast.Eq]:
        left, right = test.left, test.comparators[0]
        if any_order:
            form = _by_key if ast.Dict in (type(left), type(right)) else _sorted
            yield ast.Compare(form(left), test.ops, [form(right)])
        if isinstance(left, ast.Tuple) and isinstance(right, ast.Tuple):
            pairs = zip(left.elts, right.elts, strict=False)
            parts = [ast.Compare(mine, test.ops, [theirs]) for mine, theirs in pairs]
    for at in range(len(parts))[::-1][:4] if len(parts) > 1 else ():
        yield ast.BoolOp(ast.And(), [*parts[:at], *parts[at + 1 :]])


def _by_key(mapping: ast.expr) -> ast.expr:
    text = f"{{k: sorted(v, key=repr) for k, v in ({ast.unparse(mapping)}).items()}}"
    return ast.parse(text, mode="eval").body


def _sorted(items: ast.expr) -> ast.expr:
    return ast.Call(ast.Name("sorted"), [items], [ast.keyword("key", ast.Name("repr"))])
