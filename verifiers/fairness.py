"""A task must be solvable from what the agent sees, and not by copying from it."""

import ast
import json
import re
from collections.abc import Iterable, Sequence

from ..environments.cases import Observation, comparison_in, inputs_of
from ..environments.flaws import Edited, Flaw
from ..environments.functions import Edit, Module
from ..environments.messages import message_arguments
from ..environments.trees import Tree
from ..warehouse.records import Case
from .changes import FileChange
from .rejections import Rejected

_MAX_SHOWN_CHARACTERS = 900
_MAX_EXAMPLES = 8
_MIN_EXAMPLES = 3


def choose_reproduction(failures: dict[Case, Observation]) -> Case:
    """A short case, and if possible one that shows a wrong value.

    A bare False says little, and nobody reports that a misuse raises one error and not another.
    """

    def cost(case: Case) -> int:
        seen = failures[case]
        opaque = seen.has_value and isinstance(seen.value, bool)
        is_misuse = bool(seen.raised) and "raises" in json.loads(case.expected)
        return _size(case) + len(seen.describe()) + 120 * opaque + 200 * is_misuse

    best = min(failures, key=lambda case: (cost(case), case.case_id))
    if cost(best) > _MAX_SHOWN_CHARACTERS:
        raise Rejected("no_reproduction", "the shortest is too long for a report")
    return best


def choose_examples(flaws: Sequence[Flaw], traces: dict[Case, Observation]) -> list[Case]:
    """Examples that between them run every line of the reference that any test runs."""
    if any(_is_pattern(node) for flaw in flaws for node in ast.walk(flaw.function.node)):
        raise Rejected("underspecified", "lines run say nothing of what its pattern must match")
    function, most = flaws[0].function, _MAX_EXAMPLES + 2 * (len(flaws) - 1)
    missing = {
        (flaw.path, line)
        for flaw in flaws
        for line in flaw.coverage.lines
        if line >= flaw.function.body[0].lineno
    }
    reach = {
        case: {(f.path, line) for f in flaws for line in seen.lines.get(f.path, ())} & missing
        for case, seen in traces.items()
        if can_be_shown(case)
    }
    name = function.node.name
    # A special method is used through an operator, so no example can be expected to name it.
    direct = {c for c in reach if name.endswith("__") or re.search(rf"\b{name}\b", c.code)}
    if not direct:
        raise Rejected("underspecified", "no recorded call uses the function directly")
    ranked = sorted(reach, key=lambda case: (case not in direct, _size(case), case.case_id))
    chosen: list[Case] = []
    while missing or not chosen:
        pool = ranked if chosen else [case for case in ranked if case in direct]
        best = max(pool, key=lambda case: (len(reach[case] & missing) > 0, case in direct))
        if chosen and (not reach[best] & missing or len(chosen) == most):
            raise Rejected("underspecified", "no example runs {}, line {}".format(*min(missing)))
        chosen.append(best)
        missing -= reach[best]
    for case in (case for case in ranked if case in direct):
        is_new = goes_beyond([case], chosen)
        if (
            len(chosen) < _MIN_EXAMPLES + len(flaws) - 1
            and is_new
            and goes_beyond(traces, [*chosen, case])
        ):
            chosen.append(case)
    if len(chosen) == 1 and chosen[0].expected in ('{"value": true}', '{"value": false}'):
        raise Rejected("underspecified", "its only example is a yes or no")
    return chosen


def _is_pattern(node: ast.AST) -> bool:
    """A regular expression that is written out in the function."""
    if not isinstance(node, ast.Call) or not node.args:
        return False
    is_literal = isinstance(node.args[0], ast.Constant | ast.JoinedStr | ast.BinOp)
    return is_literal and ast.unparse(node.func).startswith("re.")


def goes_beyond(cases: Iterable[Case], shown: list[Case]) -> bool:
    """Whether one of the cases has an input that no shown case has, and needs it to be right."""
    given = [set(inputs_of(case.code)) for case in shown]
    return any(
        all(set(inputs_of(case.code)) - known for known in given) and not _leans_on(case, shown)
        for case in cases
    )


def repeats_shown_answers(seen: dict[Case, Observation], shown: list[Case]) -> bool:
    """Whether turning each shown symptom into its shown answer would meet every case."""

    def symptom(case: Case) -> str:
        return str(seen[case].raised[:1] or seen[case].describe())

    answers: dict[str, set[str]] = {}
    for case in shown:
        answers.setdefault(symptom(case), set()).add(case.expected)
    wrong = {case for case in seen if not seen[case].satisfies(case.expected)}
    touched = [case for case in seen if case in wrong or symptom(case) in answers]
    return all(answers.get(symptom(case)) == {case.expected} for case in touched)


def _leans_on(case: Case, shown: list[Case]) -> bool:
    """`f(1) != f(2)` can be met by mending `f(1)` alone, if the statement shows that call."""
    if (comparison := comparison_in(case.code)) is None:
        return False
    sides = (comparison.left, *comparison.comparators)
    calls = [ast.unparse(side) for side in sides if isinstance(side, ast.Call)]
    return len(calls) > 1 and any(call in other.code for call in calls for other in shown)


def can_be_shown(case: Case) -> bool:
    return _size(case) <= _MAX_SHOWN_CHARACTERS


def _size(case: Case) -> int:
    return len(case.code) + len(case.expected)


def reworded(flaws: Iterable[Flaw]) -> dict[str, bytes]:
    """The reference with other words in each error or warning that the flaws took away.

    A test that fails on this wants text that a solver has no way to know.
    """
    return Edited(edit for flaw in flaws for edit in _rewordings(flaw))


def _rewordings(flaw: Flaw) -> set[tuple[Module, Edit]]:
    module, edit = flaw.function.module, flaw.edit
    return {
        (module, module.replace(text, '"other words"'))
        for text, _ in message_arguments(flaw.function)
        if edit.start <= module.start(text) and module.end(text) <= edit.end
        if module.text(text).encode() not in edit.text
    }


def _fix(flaw: Flaw) -> FileChange:
    path = flaw.path
    return FileChange(path, flaw.files[path], flaw.function.module.data)


def quotes_fix(flaw: Flaw, statement: str) -> bool:
    lines = flaw.function.module.lines
    added = _code_lines(b"".join(lines[number - 1] for number in _fix(flaw).added))
    return any(len(line) >= 12 and line.decode() in statement for line in added)


def copy_of_fix(flaw: Flaw, start: Tree) -> str | None:
    """A file from which the agent could copy the fix, such as one with a twin of the function."""
    change, lines = _fix(flaw), flaw.function.module.lines
    fixed = change.added or [min(change.removed[0], len(lines))]
    # A short fix is taken with the lines around it, so that a common idiom is not called a copy.
    body = range(flaw.function.body[0].lineno, flaw.function.span.stop)
    for margin in (0, 2):
        near = (n for n in body if fixed[0] - margin <= n <= fixed[-1] + margin)
        window = _code_lines(b"".join(lines[number - 1] for number in near))
        if len(window) >= 3 or (margin and sum(map(len, window)) >= 40):
            longest, text = max(window, key=len), b"\n".join(window)
            suspects = (path for path, file in start.items() if longest in file.data)
            return next(
                (p for p in suspects if text in b"\n".join(_code_lines(start[p].data))), None
            )
    return None


def _code_lines(data: bytes) -> list[bytes]:
    return [line for line in map(bytes.strip, data.splitlines()) if line]
