"""A task must be solvable from what the agent sees, and not by copying from it."""

import ast
import re
from collections.abc import Iterable

from ..environments.candidates import Candidate
from ..environments.cases import Observation, inputs_of
from ..environments.functions import Edit, Located
from ..environments.trees import Tree
from ..warehouse.records import Case
from .changes import FileChange
from .rejections import Rejected

_MAX_SHOWN_CHARACTERS = 900
_MAX_EXAMPLES = 8
_MIN_EXAMPLES = 3


def choose_reproduction(failures: dict[Case, Observation]) -> Case:
    """A short case, and if possible one that shows a wrong value rather than a bare False."""

    def cost(case: Case) -> int:
        seen = failures[case]
        opaque = seen.has_value and isinstance(seen.value, bool)
        return _size(case) + len(seen.describe()) + 120 * opaque

    best = min(failures, key=lambda case: (cost(case), case.case_id))
    if cost(best) > _MAX_SHOWN_CHARACTERS:
        raise Rejected("no_reproduction", "the shortest is too long for a report")
    return best


def choose_examples(candidate: Candidate, traces: dict[Case, Observation]) -> list[Case]:
    """Examples that between them run every line of the reference that any test runs."""
    function = candidate.function
    body = set(range(function.body[0].lineno, function.span.stop))
    reach = {
        case: body.intersection(seen.lines.get(candidate.path, ()))
        for case, seen in traces.items()
        if _size(case) <= _MAX_SHOWN_CHARACTERS
    }
    name = function.node.name
    # A special method is used through an operator, so no example can be expected to name it.
    direct = {c for c in reach if name.endswith("__") or re.search(rf"\b{name}\b", c.code)}
    if not direct:
        raise Rejected("underspecified", "no recorded call uses the function directly")
    ranked = sorted(reach, key=lambda case: (case not in direct, _size(case), case.case_id))
    missing, chosen = body.intersection(candidate.coverage.lines), []
    while missing or not chosen:
        pool = ranked if chosen else [case for case in ranked if case in direct]
        best = max(pool, key=lambda case: (len(reach[case] & missing) > 0, case in direct))
        if chosen and (not reach[best] & missing or len(chosen) == _MAX_EXAMPLES):
            raise Rejected("underspecified", f"no example runs line {min(missing)}")
        chosen.append(best)
        missing -= reach[best]
    for case in (case for case in ranked if case in direct):
        is_new = goes_beyond([case], chosen)
        if len(chosen) < _MIN_EXAMPLES and is_new and goes_beyond(traces, [*chosen, case]):
            chosen.append(case)
    return chosen


def goes_beyond(cases: Iterable[Case], shown: list[Case]) -> bool:
    """Whether one of the cases has an input that no shown case has."""
    given = [set(inputs_of(case.code)) for case in shown]
    return any(all(set(inputs_of(case.code)) - known for known in given) for case in cases)


def _size(case: Case) -> int:
    return len(case.code) + len(case.expected)


def reworded(candidate: Candidate) -> dict[str, bytes] | None:
    """The reference with other words in each error or warning that the edit took away.

    A test that fails on this wants text that a solver has no way to know.
    """
    module, edit = candidate.function.module, candidate.edit
    messages: list[Located] = []
    for node in ast.walk(candidate.function.node):
        call = node.exc if isinstance(node, ast.Raise) else node
        is_warning = getattr(getattr(call, "func", None), "attr", "") == "warn"
        if isinstance(call, ast.Call) and call.args and (is_warning or call is not node):
            text = call.args[0]
            if edit.start <= module.start(text) and module.end(text) <= edit.end:
                messages += [] if module.text(text).encode() in edit.text else [text]
    data = module.data
    for text in sorted(set(messages), key=module.start, reverse=True):
        data = Edit(module.start(text), module.end(text), b'"other words"').applied_to(data)
    return {candidate.path: data} if messages else None


def answer_in(candidate: Candidate, start: Tree, statement: str) -> str | None:
    """Where the agent could copy the fix from, if anywhere."""
    change = FileChange(
        candidate.path, candidate.files[candidate.path], candidate.function.module.data
    )
    lines = candidate.function.module.lines
    fixed = change.added or [min(change.removed[0], len(lines))]
    for line in _code_lines(b"".join(lines[number - 1] for number in change.added)):
        if len(line) >= 12 and line.decode() in statement:
            return "the statement"
    # With the lines around it, so that a common idiom elsewhere is not taken for a copy.
    window = _code_lines(b"".join(lines[max(0, fixed[0] - 4) : fixed[-1] + 3]))
    longest = max(window, key=len)
    for path, file in start.items():
        is_suspect = path != candidate.path and longest in file.data
        if is_suspect and b"\n".join(window) in b"\n".join(_code_lines(file.data)):
            return path
    return None


def _code_lines(data: bytes) -> list[bytes]:
    return [line for line in map(bytes.strip, data.splitlines()) if line]
