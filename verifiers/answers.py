"""`question` tasks: establishes an answer by running the code, and grades a reply against it."""

import ast
import re
from dataclasses import replace
from typing import Any

from ..environments.functions import Function, module_of
from ..environments.guest.literals import LiteralWriter
from ..environments.questions import QUESTIONS, watch_calls
from ..environments.screening import Screen
from ..environments.statements import render, script_in
from ..environments.workers import Worker
from ..warehouse.ids import digest
from ..warehouse.records import FunctionCoverage
from .drafts import Admitted, Draft
from .problems import Grade, Problem
from .rejections import Rejected

_CASES_TRIED, _MAX_SCRIPT_CHARACTERS, _MAX_ANSWER_CHARACTERS = 4, 600, 10_000
_ANSWER = re.compile(r"(?im)^[ \t>#*_`-]*(?:final )?answer[ *_`]*:[ *_]*(.*)$")


def admit_question(
    draft: Draft, screen: Screen, function: Function, coverage: FunctionCoverage
) -> Admitted:
    worker, environment = screen.worker, screen.worker.bench.environment
    cases = [
        case
        for case in map(screen.baseline.case.__getitem__, coverage.case_ids)
        if len(case.code) <= _MAX_SCRIPT_CHARACTERS and not case.expected.startswith('{"raises')
    ]
    # A function that the script calls by name could be asked about by running one line.
    cases = [case for case in cases if not re.search(rf"\b{function.node.name}\b", case.code)]
    cases = sorted(cases, key=lambda case: case.case_id)[:_CASES_TRIED]
    watched = [(case, calls) for case in cases if (calls := watch_calls(worker, function, case, 0))]
    options = (
        (name, case, calls, answer)
        for name, ask in QUESTIONS.items()
        for case, calls in sorted(watched, key=lambda pair: -len(pair[1].callers))
        if (answer := ask(calls, case)) is not None
    )
    if (chosen := next(options, None)) is None:
        raise Rejected("no_question")
    name, case, calls, answer = chosen
    if any(watch_calls(worker, function, case, seed) != calls for seed in (1, 2, 3)):
        raise Rejected("not_repeatable", "the calls differ in another run")
    text = LiteralWriter().write(answer)
    statement = render(
        "question",
        project=environment.repo_id,
        name=function.name,
        path=coverage.path,
        script=case.code,
        question=name,
        variant=int(draft.task_id, 16),
    )
    task = replace(draft, operator=name).bare_task(
        environment.repo_id,
        [digest("question", function.outline)],
        environment_id=environment.environment_id,
        reference_text=f"Answer: {text}",
    )
    reason = "The answer that four runs of the script gave."
    return Admitted(task, draft.verifier(statement, reason, answer=text))


def answer_again(problem: Problem) -> str | None:
    """Runs the question's script once more, and says how the answer differs, if it does."""
    task, tree = problem.task, problem.bench.tree
    site, script = task.sites[0], (script_in(problem.verifier.statement) or "").strip()
    functions = module_of(site.path, tree[site.path].data).functions
    function = next((f for f in functions if f.name == site.function), None)
    case = next((case for case in problem.baseline.cases if case.code.strip() == script), None)
    if function is None or case is None:
        return "Its function or its script is not in its environment."
    with Worker(problem.bench, tree) as worker:
        calls = watch_calls(worker, function, case, 0)
    answer = calls and QUESTIONS[task.operator or ""](calls, case)
    if answer == ast.literal_eval(problem.verifier.answer or "None"):
        return None
    return "Its script gives no answer." if answer is None else f"Its script gives {answer!r:.200}."


def grade_answer(problem: Problem, reply: str) -> Grade:
    """The last `Answer:` line counts. A reply with none must be the bare value."""
    lines = [line.rstrip(" *\r") for line in _ANSWER.findall(reply)]
    text = (lines or [reply])[-1].strip().removesuffix(".").strip("` \n")
    try:
        given = ast.literal_eval(text if len(text) <= _MAX_ANSWER_CHARACTERS else "")
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError):
        return Grade("fail", "The reply does not end with `Answer:` and one Python literal.")
    if _agrees(given, ast.literal_eval(problem.verifier.answer or "")):
        return Grade("pass", "The answer is right.", verified=True)
    return Grade("fail", f"The answer {text[:200]} is wrong.")


def _agrees(given: Any, right: Any) -> bool:
    """A set is one of functions' names. They may come in any order, and with their modules."""
    if not isinstance(right, set):
        return given == right
    if not isinstance(given, list | tuple | set) or not all(isinstance(g, str) for g in given):
        return False

    def meant(name: str) -> str | None:
        fitting = (one for one in right if f".{name.removesuffix('()')}".endswith(f".{one}"))
        return max(fitting, key=len, default=None)

    return set(map(meant, given)) == right
