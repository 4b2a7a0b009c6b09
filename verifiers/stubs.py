"""Tries the laziest answers on a flaw: a constant, an argument, or hiding the error."""

import ast
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress

from ..environments.cases import Observation, in_grading_order, sieve_edits
from ..environments.flaws import REMOVE_BODY, Edited, Flaw
from ..environments.functions import Edit, Function, syntax
from ..environments.guest.literals import LiteralWriter, Unwritable
from ..environments.guest.values import decode
from ..environments.screening import Screen
from ..warehouse.records import BaselineTest, Case
from .symptoms import BUSY_SECONDS

_TESTS_FIRST = 3
_ON_ERROR = " on any exception"


@dataclass(frozen=True)
class Stubs:
    """It remembers what it has tried, since the flaws of one function share most of their stubs."""

    screen: Screen
    _failed: set[tuple[Function, Edit]] = field(default_factory=set)
    # Those that have nothing of their flaw in them, and so pass for any other in the function.
    for_any_flaw: dict[Function, str] = field(default_factory=dict)

    def passing(
        self,
        flaw: Flaw,
        shown: list[Case],
        seen: Mapping[Case, Observation],
        failing: Collection[BaselineTest] = (),
    ) -> str | None:
        """A stub that passes the cases and the tests, if any.

        `seen` is what the start tree gives, and `failing` are tests that it fails.
        """
        function, screen = flaw.function, self.screen
        shown = [case for case in shown if case in seen]
        proposed = _stubs(flaw, shown, any(seen[case].raised for case in shown))
        new = {name: edit for name, edit in proposed if (function, edit) not in self._failed}
        stubs = {name: edit for name, edit in new.items() if function.parse_after(edit)}
        place = {"path": flaw.path, "line": function.line}
        for case in _telling(shown, seen):
            edits = [{**place, "source": function.source_after(edit)} for edit in stubs.values()]
            kept = sieve_edits(screen.worker_for([case]), case, edits)
            stubs = dict(compress(stubs.items(), kept))
        for name, edit in stubs.items():
            if _passes(screen, flaw, Edited([(function.module, edit)]), failing):
                if not name.endswith(_ON_ERROR):
                    self.for_any_flaw[function] = name
                return name
        self._failed.update((function, edit) for edit in new.values())
        return None


def _telling(shown: list[Case], seen: Mapping[Case, Observation]) -> list[Case]:
    """Two cases that few stubs pass: both fail on the start tree, and they want other answers."""
    answers = {case.expected for case in shown}

    def rank(case: Case) -> tuple[bool, bool, str]:
        return seen[case].satisfies(case.expected), case.expected in answers, case.case_id

    return list(dict.fromkeys([min(seen, key=rank), *shown[:1]]))


def _passes(screen: Screen, flaw: Flaw, files: Edited, failing: Collection[BaselineTest]) -> bool:
    """What is likeliest to fail it comes first."""
    if screen.observe(in_grading_order(screen.cases(flaw.coverage)), files, BUSY_SECONDS)[1]:
        return False
    tests, suspects = screen.tests(flaw.coverage), {test.test_id for test in failing}
    likely = [test for test in tests if test.test_id in suspects][:_TESTS_FIRST]
    return not any(screen.run(some, files)[1] for some in (likely, tests) if some)


def _stubs(flaw: Flaw, shown: list[Case], raises: bool) -> Iterator[tuple[str, Edit]]:
    function, node = flaw.function, flaw.faulty_node()
    faulty, right = node.body, [*map(ast.unparse, function.body)]
    answers = ["None", "True", "False", *_shown_values(shown)]
    arguments = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)][:2]
    for value in dict.fromkeys([*answers, *arguments]):
        if [f"return {value}"] == right:
            continue
        node.body = syntax(f"return {value}").body
        yield f"`return {value}`", function.redefined(node)
        if raises and flaw.operator != REMOVE_BODY:
            handler = ast.ExceptHandler(ast.Name("Exception"), None, node.body)
            node.body = [ast.Try(faulty, [handler], [], [])]
            yield f"`return {value}`{_ON_ERROR}", function.redefined(node)


def _shown_values(shown: list[Case]) -> Iterator[str]:
    for wanted in (json.loads(case.expected) for case in shown):
        with suppress(Unwritable, KeyError):
            writer = LiteralWriter()
            text = writer.write(decode(wanted["value"]))
            yield from () if writer.imports else [text]
