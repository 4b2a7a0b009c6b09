"""All that a format's writer gets.

A writer streams rows from the job, puts files in `job.folder`, and tells the job what became of
each row. The manifest, the card and the command's output are made from what it was told:

    def write(job: Job) -> None:
        for row in job.task_rows():
            if row.overlay and row.overlay.later_message:
                job.leave_out("the format cannot send a later message")
                continue
            ...
            job.wrote(row)
        job.add_section("Running the tasks", render("..."))

The same job must give the same bytes, so a writer uses no clock, local path or current setting.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Protocol

from ..terms import Terms
from .episodes import Episodes
from .manifest import Options, Runtime
from .mixes import Stratum
from .rows import RolloutRow, Row, TaskRow


class Supply(Protocol):
    """The chosen rows, in their order. They are loaded in batches."""

    def task_rows(self) -> Iterator[TaskRow]: ...

    def groups(self) -> Iterator[list[RolloutRow]]: ...

    @property
    def episodes(self) -> Episodes: ...


@dataclass
class Tally:
    """The counters are by table."""

    rows: Counter[str] = field(default_factory=Counter)
    left_out: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    marked: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    verifiers: dict[str, int] = field(default_factory=dict)
    licences: set[tuple[str, str | None]] = field(default_factory=set)  # with their repositories
    strata: dict[str, Counter[tuple[str | None, Stratum]]] = field(  # with their phases
        default_factory=lambda: defaultdict(Counter)
    )
    repeats: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    sections: dict[str, str] = field(default_factory=dict)
    configs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    folder: Path  # new and empty. README.md and manifest.json are added afterwards
    terms: Terms
    options: Options
    runtime: Runtime
    moment: datetime  # rows that were stored later are not its own
    supply: Supply
    tally: Tally = field(default_factory=Tally)

    def task_rows(self) -> Iterator[TaskRow]:
        """Without a mix, a task's rows come together: the plain ones, then each overlay's."""
        return self.supply.task_rows()

    def groups(self) -> Iterator[list[RolloutRow]]:
        """The chosen rollouts of each group, in the order in which they were sampled."""
        return self.supply.groups()

    @property
    def episodes(self) -> Episodes:
        return self.supply.episodes

    def wrote(self, row: Row, table: str = "tasks") -> None:
        """Only this puts a task's verifier in the manifest, and its licence in the card."""
        self.tally.rows[table] += 1
        self.tally.verifiers[row.task_id] = row.verifier_version
        self.tally.licences.add((row.repo_id, row.licence))
        stratum = Stratum(row.source, row.repo_id, row.kind, row.difficulty)
        self.tally.strata[table][row.phase, stratum] += 1
        self.tally.repeats[table][row.repeat] += 1

    def leave_out(self, reason: str, table: str = "tasks", rows: int = 1) -> None:
        """The reason is a clause that holds no id, such as "it has no token ids"."""
        self.tally.left_out[table][reason] += rows

    def mark(self, reason: str, table: str = "tasks") -> None:
        """Counts a row that is written though something is amiss, such as a check that is lost."""
        self.tally.marked[table][reason] += 1

    def add_section(self, title: str, markdown: str) -> None:
        """To the dataset card."""
        self.tally.sections[title] = markdown

    def add_config(self, name: str, file: str) -> None:
        """Lets `datasets.load_dataset(folder, name)` open a file of the export."""
        self.tally.configs[name] = file
