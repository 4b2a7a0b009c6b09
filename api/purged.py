"""Knows a purged repository again, by whichever way it comes back."""

import re
import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ..environments.pools import CommitRow, Imported
from ..environments.sources import repository_name
from ..warehouse.errors import BadInput
from ..warehouse.ids import digest
from ..warehouse.records import Purge

if TYPE_CHECKING:
    from .context import Context

_URL = re.compile(r"(?:git\+)?(?:\w+://[^/]*/|\w[\w.-]*@[\w.-]+:)([^@]+)(?:@.*)?")
_INSTANCE = re.compile(r"(.+?)__(.+?)(?:-\d+|\.[0-9a-f]{8}(?:\..*)?)")
_OPENING_WORDS = 6


def purged_names(context: "Context") -> frozenset[str]:
    """The `repo_id`s that are refused."""
    if not context.layout.exists():
        return frozenset()
    return frozenset(name for names in context.store.values(Purge, "repo_ids") for name in names)


def refusal(repo_id: str) -> str:
    return f"{repo_id} was purged from this workspace, which refuses it. Use another workspace."


def origin_of(source: str) -> str:
    """A source without its revision: `pypi:NAME`, a folder, or `owner/name` on whichever host."""
    source = source.strip()
    if source.startswith("pypi:"):
        return "pypi:" + repository_name(source.partition("==")[0].replace(" ", ""))
    if source.startswith("/"):
        return source.rstrip("/")
    url = _URL.fullmatch(source)
    path = (url[1] if url else source.partition("@")[0]).removesuffix("/.git").strip("/")
    if url and source.removeprefix("git+").startswith("file:"):
        return f"/{path}"
    return "/".join(path.removesuffix(".git").lower().split("/")[-2:])


def task_mark(name: str) -> str:
    """Of a task's id, or its external one."""
    return digest("task", name.lower())


def statement_mark(statement: str) -> str:
    """By which it can be found in a prompt, though it cannot be read."""
    words = statement.split()
    return f"{_opening(words, 0)}:{len(words)}:{digest(' '.join(words))}"


def _opening(words: Sequence[str], at: int) -> int:
    return zlib.crc32(" ".join(words[at : at + _OPENING_WORDS]).encode(errors="replace"))


class Refusals:
    """Each method gives the `repo_id` of the purge that something falls under, or None."""

    def __init__(self, purges: Iterable[Purge]) -> None:
        self._purges = list(purges)
        self._names = {name: p.repo_id for p in self._purges for name in p.repo_ids}
        self._origins = {origin: p.repo_id for p in self._purges for origin in p.origins}
        # A clone's folder is called as imported rows call the repository.
        folders = {repository_name(o): name for o, name in self._origins.items() if o[0] == "/"}
        self._imported = folders | self._names

    @classmethod
    def of(cls, context: "Context") -> "Refusals":
        return cls(context.store.purges().values() if context.layout.exists() else ())

    def __bool__(self) -> bool:
        return bool(self._purges)

    def of_source(self, source: str) -> str | None:
        """A folder's name says little, so one that is new is known only once it is inspected."""
        origin = origin_of(source)
        by_name = None if origin.startswith("/") else self._names.get(repository_name(origin))
        return self._origins.get(origin, by_name)

    def of_task(self, row: Imported) -> str | None:
        if isinstance(row, CommitRow):
            return self._origins.get(origin_of(row.source)) or self._imported.get(row.repo_id)
        return self._names.get(row.repo_id)

    def of_task_id(self, task_id: str) -> str | None:
        """It may be an external one."""
        return self._task_marks.get(task_mark(task_id)) if self else None

    def of_rollout(self, external_id: str | None, prompt: str | None) -> str | None:
        """For one whose task is not in the workspace."""
        return self._of_name((external_id or "").lower()) or self._of_prompt(prompt or "")

    def _of_name(self, name: str) -> str | None:
        if found := self.of_task_id(name) or self.of_task_id(f"mbpp/{name}"):
            return found
        if made := _INSTANCE.fullmatch(name.rpartition("/")[2]):
            by_origin = self._origins.get(f"{made[1]}/{made[2]}")
            return by_origin or self._imported.get(repository_name(made[2]))
        family, is_named, _ = name.partition("/")
        return self._names.get(repository_name(family)) if is_named else None

    def _of_prompt(self, prompt: str) -> str | None:
        words, marks = prompt.split(), self._statement_marks
        for at in range(len(words) if marks else 0):
            for length, digests in marks.get(_opening(words, at), {}).items():
                if found := digests.get(digest(" ".join(words[at : at + length]))):
                    return found
        return None

    @cached_property
    def _task_marks(self) -> dict[str, str]:
        return {mark: purge.repo_id for purge in self._purges for mark in purge.task_marks}

    @cached_property
    def _statement_marks(self) -> dict[int, dict[int, dict[str, str]]]:
        """By opening, length and digest."""
        found: dict[int, dict[int, dict[str, str]]] = {}
        for purge in self._purges:
            for opening, length, whole in (mark.split(":") for mark in purge.statement_marks):
                alike = found.setdefault(int(opening), {}).setdefault(int(length), {})
                alike[whole] = purge.repo_id
        return found


class Watch:
    """For a process that outlasts purges."""

    def __init__(self, context: "Context") -> None:
        self._context, self._known = context, (0, Refusals(()))

    def refusals(self) -> Refusals:
        """The same object for as long as nothing has changed."""
        count = len(self._context.store.values(Purge, "sequence"))
        if count != self._known[0]:
            self._known = (count, Refusals.of(self._context))
        return self._known[1]

    def require(self, task_id: str) -> None:
        if purged := self.refusals().of_task_id(task_id):
            raise BadInput(f"Task {task_id} is gone. {refusal(purged)}")
