"""Puts each repository, and each `function` task, on the training or the held-out side."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..environments.sources import repository_name
from ..warehouse.errors import BadInput
from ..warehouse.ids import digest
from ..warehouse.records import Exclusion, ParkedTask, SplitEvent, Task
from ..warehouse.text_files import read_text
from .context import Context, log


def assign_splits(context: Context, tasks: Iterable[Task | ParkedTask]) -> None:
    """By a hash of the name, so that workspaces agree. Once stored, a new share moves nothing."""
    settings, store = context.settings.split, context.store
    found = {_units(task): task.kind for task in tasks}
    names = {name for units in found for name in units}
    held = {event.unit: event.split == "held_out" for event in store.read(SplitEvent, unit=names)}
    wanted, new = _names(settings.always_train), {}
    for units, kind in sorted(found.items()):
        is_drawn = int(digest("split", units[0]), 16) < settings.held_out * 16**16
        is_held = next((held[n] for n in units if n in held), is_drawn and wanted.isdisjoint(units))
        if is_held and units[0] not in held and kind != "function":
            log.warning(
                "%s is held out of training. `split.always_train` would keep it in.", units[0]
            )
        new |= {name: is_held for name in units if name not in held}
        held |= new
    store.append(
        SplitEvent(unit=n, sequence=1, split="held_out" if new[n] else "train") for n in new
    )


def _units(task: Task | ParkedTask) -> tuple[str, ...]:
    """What is drawn. An imported row may call a repository otherwise than its package does."""
    if task.kind == "function":
        return ((task.external_id or task.task_id).lower(),)
    is_row = task.external_id is not None and task.kind != "terminal"
    return (task.repo_id, *[repository_name(task.source.partition("@")[0])] * is_row)


def store_exclusions(context: Context) -> None:
    """Bring the store in line with the settings' two lists. No exclusion is ever taken back."""
    settings = context.settings.split
    listed = list(settings.never_train)
    for path in settings.never_train_files:
        listed += _read_list(Path(path))
    moved = context.store.read(SplitEvent, unit=_names(settings.always_train), split="held_out")
    done = {event.unit for event in context.store.read(SplitEvent, sequence=2)}
    for unit in sorted({event.unit for event in moved} - done):
        log.warning("%s moves from held-out to training, as `split.always_train` asks.", unit)
    context.store.append(
        [
            *(Exclusion(name=name) for name in sorted(_names(listed))),
            *(SplitEvent(unit=event.unit, sequence=2, split="train") for event in moved),
        ]
    )


def _read_list(path: Path) -> list[str]:
    """A table or a JSON list is refused, since its lines would match nothing and bar nothing."""
    remedy = "List one repository or task on each line."
    lines = [
        re.sub(r"(^|\s)#.*", "", line).strip(" \t\"',") for line in read_text(path).split("\n")
    ]
    for number, line in enumerate(lines, 1):
        if re.search(r'[,;\t"]', line):
            raise BadInput(f"{path}, line {number}: {line[:60]!r} is more than a name. {remedy}")
    if not any(lines):
        raise BadInput(f"{path} names nothing. {remedy}")
    return [line for line in lines if line]


def _names(entries: Iterable[str]) -> set[str]:
    """Each as written, and the `repo_id` that it would have as a source or an `owner/name`."""
    names = set()
    for entry in (entry.strip() for entry in entries):
        bare = re.sub(r"^pypi:|\s*==.*|(?<=[^/])@[^:]*$", "", entry)
        # The last part of `Mbpp/2` is no repository.
        names.update(
            [entry.lower(), *filter(lambda name: not name.isdecimal(), [repository_name(bare)])]
        )
    return names - {""}
