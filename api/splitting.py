"""Puts each repository, and each `function` task, on the training or the held-out side."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..environments.sources import repository_name
from ..warehouse.errors import BadInput
from ..warehouse.ids import digest
from ..warehouse.records import Exclusion, ParkedTask, SplitEvent, Task
from .context import Context, log
from .text_files import read_text


def assign_splits(context: Context, tasks: Iterable[Task | ParkedTask]) -> None:
    """By a hash of the name, so that workspaces agree. Once stored, a new share moves nothing."""
    settings, store = context.settings.split, context.store
    units = {t.task_id if t.kind == "function" else t.repo_id: t.kind for t in tasks}
    known = {event.unit for event in store.read(SplitEvent, unit=units.keys())}
    wanted, events = _names(settings.always_train), []
    for unit in sorted(units.keys() - known):
        is_held = int(digest("split", unit), 16) < settings.held_out * 16**16 and unit not in wanted
        events.append(SplitEvent(unit=unit, sequence=1, split="held_out" if is_held else "train"))
        if is_held and units[unit] != "function":
            log.warning("%s is held out of training. `split.always_train` would keep it in.", unit)
    store.append(events)


def store_exclusions(context: Context) -> None:
    """Bring the store in line with the settings' two lists. No exclusion is ever taken back."""
    settings = context.settings.split
    listed = list(settings.never_train)
    for path in map(Path, settings.never_train_files):
        lines = (
            re.sub(r"(^|\s)#.*", "", line).strip(" \t\"',") for line in read_text(path).split("\n")
        )
        if not (found := [line for line in lines if line]):
            raise BadInput(f"{path} names nothing. List one repository or task on each line.")
        listed += found
    moved = context.store.read(SplitEvent, unit=_names(settings.always_train), split="held_out")
    context.store.append(
        [
            *(Exclusion(name=name) for name in sorted(_names(listed))),
            *(SplitEvent(unit=event.unit, sequence=2, split="train") for event in moved),
        ]
    )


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
