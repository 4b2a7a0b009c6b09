"""Solutions to HumanEval, MBPP and EvalPlus problems."""

from collections.abc import Iterator
from typing import Any

from ...environments.pools.fields import Unreadable
from ...environments.pools.rows import Broken
from ..episodes import Episode
from .fields import Row, Source, flag, is_null, string, task_name, wrong
from .trajectories import Trajectory


def is_sample(row: Row) -> bool:
    return "task_id" in row and ("solution" in row or "completion" in row)


def read_sample(row: Row, source: Source) -> list[Trajectory]:
    if not (task := task_name(row, "task_id")):
        raise Unreadable("Its `task_id` is missing or empty.")
    given = [name for name in ("solution", "completion") if not is_null(row.get(name))]
    if not given:
        raise wrong("completion" if "completion" in row else "solution", None, "text")
    # As in EvalPlus, a whole solution goes before a completion. A table leaves the other blank.
    name = next((name for name in given if string(row, name)), given[0])
    code = string(row, name)
    try:
        code.encode()
    except UnicodeEncodeError:
        raise Unreadable(f"Its `{name}` has half a character (a lone surrogate).") from None
    return [
        Trajectory(
            "samples",
            task,
            Episode(),
            solution=code if name == "solution" else None,
            completion=code if name == "completion" else None,
            reported_success=flag(row.get("passed")),
        )
    ]


def without_results(place: str, row: Any) -> Iterator[tuple[str, Any]]:
    """The samples in EvalPlus's results, or else the row as it is.

    Their statuses and failing inputs are an answer key, so only these two fields go any further.
    """
    is_unwrapped = getattr(row, "key", None) == "eval"
    tasks = row if is_unwrapped else row.get("eval") if isinstance(row, dict) else None
    if not isinstance(tasks, dict) or not any(map(_are_results, tasks.values())):
        yield place, row
        return
    for task, results in tasks.items():
        if not isinstance(results, list):
            yield f"{place}, {task}", Broken("It is not a list of results with solutions.")
            continue
        for number, result in enumerate(results, 1):
            fields = result if isinstance(result, dict) else {}
            sample = {"task_id": fields.get("task_id") or task, "solution": fields.get("solution")}
            yield f"{place}, {task} result {number}", sample


def _are_results(results: Any) -> bool:
    if isinstance(results, dict):
        return "nfiles" in results  # early versions, which kept no solutions
    return isinstance(results, list) and any(
        isinstance(result, dict) and "solution" in result for result in results
    )
