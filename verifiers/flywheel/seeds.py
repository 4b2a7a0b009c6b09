"""The programs that a search starts from: recorded cases, the docs' examples, unused arguments."""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ...environments.functions import parse, syntax
from ...environments.guest.naming import is_private
from ...environments.trees import Tree
from ...warehouse.ids import digest
from ...warehouse.records import Case, Site
from .programs import Program, callee_of, join, literal, program_of, split

# Hashes and reprs are the implementation's to choose, beyond the ones that the tests pin.
_ACCIDENTAL = re.compile(r"\b(hash|repr|dir|vars)\(|__(hash|repr|dict)__|\bgetsizeof\b")
_MAX_CHARACTERS = 1500


def is_fit(case: Case) -> bool:
    return len(case.code) <= _MAX_CHARACTERS and not _ACCIDENTAL.search(case.code)


def spread(cases: Iterable[Case], count: int) -> list[Case]:
    """Up to `count`, taking the test functions in turn."""
    by_test: dict[str, list[Case]] = {}
    for case in sorted(cases, key=lambda case: digest(case.case_id)):
        by_test.setdefault(case.test_id.partition("[")[0], []).append(case)
    turns = itertools.zip_longest(*by_test.values())
    return list(itertools.islice(filter(None, itertools.chain.from_iterable(turns)), count))


def recorded(case: Case) -> Program:
    """Of `isclose(f(x), 3.14)` it is the call, which is then held to the test's tolerance."""
    if "isclose(" in case.code:
        imports, (*setup, last) = split(case.code)
        for call in (n for n in ast.walk(last) if isinstance(n, ast.Call) and len(n.args) == 2):
            if callee_of(call) == "isclose":
                program = program_of(join(imports, [*setup, ast.Expr(call.args[0])]), case.test_id)
                given = [getattr(keyword.value, "value", 0) for keyword in call.keywords]
                loosest = max([program.tolerance, *(n for n in given if isinstance(n, float))])
                return replace(program, tolerance=loosest)
    return program_of(case.code, case.test_id)


def sides(program: Program) -> Iterator[Program]:
    """The two sides of an equation by themselves, since varied inputs would only make it false."""
    imports, (*setup, last) = split(program.code)
    node = getattr(last, "value", None)
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq):
        for side in (node.left, node.comparators[0]):
            for form in (side, ast.Call(ast.Name("str"), [side], [])):
                yield program.with_code(join(imports, [*setup, ast.Expr(form)]))


def with_calls(seeds: Sequence[Program], text: str) -> Iterator[Program]:
    """For each call with literal arguments in the text, a seed with that call in place of its own.

    Nothing else is taken from the text, so that a model may have written it.
    """
    for line in text.splitlines()[:400]:
        module = parse(re.sub(r"^\s*(>>>|[-*]|\d+\.)?\s*|`|\s*(=+>|->|➞).*", "", line[:1000]))
        for call in (n for n in ast.walk(module or syntax("")) if isinstance(n, ast.Call)):
            with suppress(ValueError):
                for node in (*call.args, *(keyword.value for keyword in call.keywords)):
                    literal(node)
                yield from itertools.islice(_in_place(seeds, call), 1)


def in_tests(site: Site, tests: Tree) -> Iterator[Program]:
    """For a function of which no call was recorded, as when its name looks private."""
    code = f"from {site.path.removesuffix('.py')} import {site.function}\n\n{site.function}(0)"
    for path, file in tests.items():
        yield from with_calls([program_of(code, path)], file.data.decode(errors="replace"))


def _in_place(seeds: Sequence[Program], call: ast.Call) -> Iterator[Program]:
    name = callee_of(call)
    if not name or any(is_private(keyword.arg or "_") for keyword in call.keywords):
        return
    for seed in (s for s in seeds if any(callee == name for callee, _ in s.template.slots)):
        imports, statements = split(seed.code)
        own = calls_of(name, statements)[-1]
        own.args, own.keywords = call.args, call.keywords
        yield seed.with_code(join(imports, statements))


def calls_of(name: str, statements: list[ast.stmt]) -> list[ast.Call]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return [node for node in nodes if isinstance(node, ast.Call) and callee_of(node) == name]
