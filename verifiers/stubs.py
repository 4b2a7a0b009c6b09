"""Tries the laziest answers on a flaw: a constant, an argument, or hiding the error."""

import ast
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ..environments.cases import Observation, compare_edits, observe
from ..environments.flaws import REMOVE_BODY, Edited, Flaw
from ..environments.functions import Edit, syntax
from ..environments.guest.literals import LiteralWriter, Unwritable
from ..environments.guest.values import decode
from ..environments.screening import Screen
from ..environments.statements import reproduction
from ..warehouse.records import Case

_FROM_EACH_END = 8  # failing cases, and passing ones


def passing_stub(
    screen: Screen, flaw: Flaw, shown: list[Case], seen: Mapping[Case, Observation]
) -> str | None:
    """A stub that passes the cases and the tests, if any. `seen` is what the start tree gives."""
    function, worker = flaw.function, screen.for_cases
    ranked = sorted(seen, key=lambda case: (seen[case].satisfies(case.expected), case.case_id))
    shown = [case for case in shown if case in seen]
    script = reproduction([*shown, *ranked[:_FROM_EACH_END], *ranked[-_FROM_EACH_END:]])
    proposed = _stubs(flaw, shown, any(seen[case].raised for case in shown))
    stubs = {name: edit for name, edit in proposed if function.parse_after(edit)}
    place = {"path": flaw.path, "line": function.line}
    edits = [{**place, "source": function.source_after(edit)} for edit in stubs.values()]
    for name, sieved in zip(stubs, compare_edits(worker, script, edits), strict=True):
        files = Edited([(function.module, stubs[name])])
        # The sieve is blind to a function's use at import, so the script is run again in earnest.
        survives = sieved.has_value and observe(worker, [script], files)[0].has_value
        if survives and _passes(screen, flaw, files):
            return name
    return None


def _passes(screen: Screen, flaw: Flaw, files: dict[str, bytes]) -> bool:
    if screen.observe(screen.cases(flaw.coverage), files)[1]:
        return False
    return not screen.run(screen.tests(flaw.coverage), files)[1]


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
            yield f"`return {value}` on any exception", function.redefined(node)


def _shown_values(shown: list[Case]) -> Iterator[str]:
    for wanted in (json.loads(case.expected) for case in shown):
        with suppress(Unwritable, KeyError):
            writer = LiteralWriter()
            text = writer.write(decode(wanted["value"]))
            yield from () if writer.imports else [text]
