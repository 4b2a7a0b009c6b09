"""What a model judge is asked, and how its replies are read."""

import itertools
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from ...environments.functions import Function
from ...environments.statements import render
from ..problems import Problem
from .passes import Solution
from .places import functions_at, places_of

_MAX_SOLUTIONS, _MAX_CHARACTERS = 3, 6000


def inputs_prompt(problem: Problem, patches: Sequence[bytes]) -> str:
    solutions = (Solution(problem, patch) for patch in dict.fromkeys(patches[::-1]))
    others = itertools.islice((s for s in solutions if not s.is_reference), _MAX_SOLUTIONS)
    codes = [_source(solution.functions) for solution in others]
    return render("ask_inputs", **_task(problem), solutions=codes)


def ranking_prompt(problem: Problem, patch: bytes, evidence: dict[str, Any]) -> str:
    solution = _source(Solution(problem, patch).functions)
    return render("ask_ranking", **_task(problem), solution=solution, evidence=evidence)


def score_in(reply: str) -> float | None:
    found = re.findall(r"(?i)\bscore\W{0,6}(\d{1,3})\b(?!\.\d)", reply)
    return int(found[-1]) / 100 if found and int(found[-1]) <= 100 else None


def _task(problem: Problem) -> dict[str, str]:
    reference = _source(functions_at(problem.reference, places_of(problem)))
    return {"statement": problem.verifier.statement, "reference": reference}


def _source(functions: Sequence[Function]) -> str:
    lines = (f.module.lines[f.span.start - 1 : f.span.stop - 1] for f in functions)
    texts = (textwrap.dedent(b"".join(own).decode()) for own in lines)
    return "\n\n".join(texts)[:_MAX_CHARACTERS]
