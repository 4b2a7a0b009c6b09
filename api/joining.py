"""Joins imported rollouts to their tasks, in whichever order the two arrived."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property

from ..environments.patches import patch_size
from ..environments.pools.functions import SOLUTION
from ..rollouts.one_reply import solution_patch
from ..verifiers.problems import Problem
from ..warehouse.ids import digest
from ..warehouse.records import Attempt, Overlay, ParkedRollout, Rollout
from ..warehouse.scanning import scan
from .context import Context, log

# Why a rollout cannot be graded yet, with what would help.
NO_TASK = "Its task is not in the workspace. Import that, or name it with --task."
NOT_RUNNABLE = "Its task cannot run here. The tasks view's status_reason says why."
NO_SUBMISSION = "Its file does not hold what was submitted. Give that with --patch."
NO_OVERLAY = "Its overlay is not one of its task's."
WHICH_OVERLAY = "Its prompt fits several overlays. Name its own with --overlay."
HARNESS_FAULT = "Its harness met a fault."


def group_id(parked: ParkedRollout) -> str:
    task = parked.task_id or parked.external_id or parked.prompt or parked.rollout_id
    return digest(
        "imported", task.lower(), parked.overlay_id, parked.checkpoint, parked.effort, parked.group
    )


class Joiner:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._tasks = {row["task_id"]: row for row in context.fetch("task_names")}
        self._named: dict[str, list[str]] = {}
        for task_id, row in self._tasks.items():
            for name in filter(None, (task_id, row["external_id"])):
                self._named.setdefault(name.lower(), []).append(task_id)
        self._overlays: dict[str, list[Overlay]] = {}
        for overlay in context.store.read(Overlay):
            self._overlays.setdefault(overlay.task_id, []).append(overlay)
        self._restatements: dict[str, list[tuple[str, int]]] = {}
        for row in context.fetch("restatements"):
            entry = (_squeezed(row["statement"]), row["verifier_version"])
            self._restatements.setdefault(row["task_id"], []).append(entry)

    def join(self, waiting: Sequence[ParkedRollout]) -> list[Rollout | ParkedRollout]:
        """Each as a rollout that can be graded, or parked with what it still lacks."""
        placed = [self._placed(parked) for parked in waiting]
        written = {p.task_id or "" for p in placed if (p.solution, p.completion) != (None, None)}
        problems = self._context.problems(written & self._tasks.keys())
        return [self._joined(parked, problems.get(parked.task_id or "")) for parked in placed]

    def _placed(self, parked: ParkedRollout) -> ParkedRollout:
        task_id, said = parked.task_id, _squeezed(parked.prompt or "")
        if task_id is None or not self._tasks[task_id]["is_runnable"]:
            task_id = self._by_name(parked.external_id) or task_id
            task_id = task_id or self._by_statement(said, parked.external_id)
        shown = self._overlays_of(parked := replace(parked, task_id=task_id))
        parked = replace(parked, overlay_id=shown[0] if len(shown) == 1 else parked.overlay_id)
        quoted = [n for text, n in self._restatements.get(task_id or "", ()) if text in said]
        version = parked.shown_version or max(quoted, default=None)
        return replace(parked, group_id=group_id(parked), shown_version=version)

    def _overlays_of(self, parked: ParkedRollout) -> list[str]:
        """Those that it names, or else those of whose texts its prompts hold the most."""
        overlays = self._overlays.get(parked.task_id or "", ())
        if parked.overlay_id is not None:
            start = parked.overlay_id.lower()
            return [o.overlay_id for o in overlays if o.overlay_id.startswith(start)]
        said, found = _squeezed(f"{parked.system_prompt or ''} {parked.prompt or ''}"), {}
        for overlay in overlays:
            own, system = (_squeezed(text or "") for text in (overlay.instructions, overlay.system))
            if own in said and (length := len(own) + len(system) * (system in said)):
                found[overlay.overlay_id] = length
        return [name for name, length in found.items() if length == max(found.values())]

    def _by_name(self, external_id: str | None) -> str | None:
        """A task that can run goes before one that cannot, and then the older."""
        name = (external_id or "").lower()
        found = self._named.get(name) or self._named.get(f"mbpp/{name}", [])
        if len([task_id for task_id in found if self._tasks[task_id]["is_runnable"]]) > 1:
            log.warning("Several tasks are called %s. Its rollouts join %s.", external_id, found[0])
            self._named[name] = found[:1]
        return next(iter(found), None)

    @cached_property
    def _statements(self) -> list[tuple[str, str]]:
        rows = self._context.fetch("statements")
        return [(_squeezed(row["statement"]), row["task_id"]) for row in rows]

    def _by_statement(self, said: str, external_id: str | None) -> str | None:
        """Only if it leaves no doubt: two tasks can have one statement.

        A harness may make up a name for a task of ours. An imported task has its own.
        """
        found = {task for text, task in self._statements if text in said} if said else set()
        found = {task for task in found if not (external_id and self._tasks[task]["external_id"])}
        return found.pop() if len(found) == 1 else None

    def _joined(self, parked: ParkedRollout, problem: Problem | None) -> Rollout | ParkedRollout:
        task, patch = self._tasks.get(parked.task_id or ""), parked.patch
        if patch is None and problem is not None and problem.task.kind == "function":
            start = problem.start
            whole = start[SOLUTION].data.decode() + (parked.completion or "")
            patch = solution_patch(start, whole if parked.solution is None else parked.solution)
        elif patch is None and task and task["kind"] == "question" and parked.final_message:
            patch = b""
        overlays = {o.overlay_id for o in self._overlays.get(parked.task_id or "", ())}
        for is_lacking, reason in (
            (parked.error is not None, HARNESS_FAULT),
            (task is None, NO_TASK),
            (task and not task["is_runnable"], NOT_RUNNABLE),
            (parked.overlay_id is None and self._overlays_of(parked), WHICH_OVERLAY),
            (parked.overlay_id not in (None, *overlays), NO_OVERLAY),
            (patch is None, NO_SUBMISSION),
        ):
            if is_lacking:
                return replace(parked, waiting=reason)
        shared = {field.name: getattr(parked, field.name) for field in fields(Attempt)}
        shared["patch_lines"] = patch_size(patch or b"")[1]
        return Rollout(
            **shared,
            task_id=parked.task_id or "",
            shown_version=parked.shown_version,
            patch=patch or b"",
        )


def parked_imports(context: Context) -> dict[str, int]:
    """The last sequence of each imported rollout that is still waiting."""
    return {row["rollout_id"]: row["sequence"] for row in context.views.each("parked_imports")}


def join_waiting(context: Context) -> int:
    """Returns how many of the stored rollouts have become fit to grade."""
    if not (last := parked_imports(context)):
        return 0
    joiner, count = Joiner(context), 0
    for rows in scan(context.layout, ParkedRollout, last):
        waiting = {row.rollout_id: row for row in rows if row.sequence == last[row.rollout_id]}
        joined = joiner.join(list(waiting.values()))
        context.store.append(changed(joined, waiting))
        count += sum(isinstance(row, Rollout) for row in joined)
    return count


def changed(
    joined: Sequence[Rollout | ParkedRollout], before: Mapping[str, ParkedRollout]
) -> list[Rollout | ParkedRollout]:
    """The rows to store for those that are not as they were parked."""
    return [
        row if isinstance(row, Rollout) else replace(row, sequence=row.sequence + 1)
        for row in joined
        if row != before.get(row.rollout_id)
    ]


def _squeezed(text: str) -> str:
    return " ".join(text.split())
