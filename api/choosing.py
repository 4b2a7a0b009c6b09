"""Chooses the prompts that a checkpoint is to attempt, and finds the attempts that are missing."""

import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..rollouts.episodes import Group
from ..verifiers.overlays.presenting import needs_agent
from ..warehouse.errors import BadInput, unknown_choice
from ..warehouse.ids import digest
from ..warehouse.records import TASK_KINDS, Overlay, Rollout
from .context import Context
from .kinds import kinds_of

_Prompt = tuple[str, str | None]  # a task and an overlay


@dataclass(frozen=True)
class Selection:
    """Each that is empty allows all. Named tasks take the place of the draw."""

    tasks: Sequence[str] = ()
    kinds: Sequence[str] = ()
    efforts: Sequence[str] = ()
    more: int = 0  # this many for each group, however many it has
    patch_only: bool = False  # only the overlays that a patch alone can meet
    one_reply: bool = False  # `function` tasks are answered without tools


@dataclass(frozen=True)
class Wanted:
    """The indexes that one group still lacks."""

    group: Group
    overlay: Overlay | None
    indexes: tuple[int, ...]


def missing_attempts(
    context: Context,
    checkpoint: str,
    efforts: Collection[str],
    selection: Selection,
    shapes: Collection[str] | None = None,
) -> list[Wanted]:
    for what, given, valid in (
        ("task kind", selection.kinds, TASK_KINDS),
        (f"effort level of {checkpoint}:", selection.efforts, efforts),
    ):
        if wrong := [name for name in given if name not in valid]:
            raise BadInput(unknown_choice(what, wrong[0], valid))
    stored, size = (
        set(context.store.values(Rollout, "rollout_id")),
        context.settings.rollouts.group_size,
    )
    wanted = []
    for task, overlay in _prompts(context, checkpoint, selection, shapes):
        for effort in (name for name in efforts if name in (selection.efforts or efforts)):
            shown = (task["task_id"], overlay and overlay.overlay_id, checkpoint)
            group = Group(*shown, effort, task["verifier_version"], task["statement_version"])
            every = itertools.count() if selection.more else range(size)
            free = (index for index in every if group.rollout_id(index) not in stored)
            if indexes := tuple(itertools.islice(free, selection.more or size)):
                wanted.append(Wanted(group, overlay, indexes))
    return wanted


def _prompts(
    context: Context, checkpoint: str, selection: Selection, shapes: Collection[str] | None
) -> list[tuple[dict[str, Any], Overlay | None]]:
    """A stable draw that takes the sources in turn. Prompts already sampled stay in it.

    An overlay brings its task with it, so that the two can be compared.
    """
    tasks = {
        row["task_id"]: row
        for row in context.fetch("pool")
        if row["shape"] in (shapes or [row["shape"]])
        and row["kind"] in (selection.kinds or [row["kind"]])
    }
    if selection.tasks:
        named = [context.resolve(name, "task")[1] for name in selection.tasks]
        if unfit := [task_id for task_id in named if task_id not in tasks]:
            raise BadInput(
                f"Task {unfit[0]} is not admitted, or not of a kind that {checkpoint} is to "
                f"attempt. `taskmill show {unfit[0]}` has its status and kind."
            )
        tasks = {task_id: tasks[task_id] for task_id in named}
    elif selection.kinds and not tasks:
        raise BadInput(
            f"The pool has no {' or '.join(selection.kinds)} task that {checkpoint} can attempt. "
            "Make some with `taskmill grow` or `taskmill import`."
        )
    sampled = {
        (r["task_id"], r["overlay_id"]) for r in context.fetch("sampled", checkpoint=checkpoint)
    }
    usable = context.fetch("admitted_overlays", kinds=list(kinds_of(context.settings)))
    admitted = {row["overlay_id"] for row in usable}
    overlays = {
        o.overlay_id: o
        for o in context.store.read(Overlay, task_id=tasks.keys())
        if o.overlay_id in admitted
        and (o.patch_only or not selection.patch_only)
        and not (selection.one_reply and tasks[o.task_id]["kind"] == "function" and needs_agent(o))
    }
    own, sources = context.settings.rollouts, {name: row["source"] for name, row in tasks.items()}
    overlaid = _in_turns({(o.task_id, name): 0 for name, o in overlays.items()}, sources, sampled)
    favoured = overlaid[: round(own.overlay_share * own.prompts)]
    tiers: dict[_Prompt, int] = dict.fromkeys(overlaid, 3) | {(name, None): 2 for name in tasks}
    tiers |= {(task_id, None): 1 for task_id, _ in favoured} | dict.fromkeys(favoured, 0)
    chosen = _in_turns(tiers, sources, sampled)[: None if selection.tasks else own.prompts]
    return [(tasks[task_id], overlays.get(overlay_id or "")) for task_id, overlay_id in chosen]


def _in_turns(
    tiers: Mapping[_Prompt, int], sources: Mapping[str, str], sampled: Collection[_Prompt]
) -> list[_Prompt]:
    turns, rank = Counter[str](), {}
    for key in sorted(tiers, key=lambda k: (k not in sampled, tiers[k], digest("rollout", *k))):
        source = sources[key[0]]
        turns[source] += 1
        rank[key] = (key not in sampled, tiers[key], turns[source], source)
    return sorted(rank, key=rank.__getitem__)
