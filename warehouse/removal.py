"""Takes one repository's rows out of the tables. All other rows keep their order and values."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from . import generations
from .compaction import batches_of, opened, row_groups
from .damage import part_writer
from .drafts import drafting
from .errors import Fault
from .layout import Layout, sync
from .parts import at_one_instant, tables_in
from .purge_rules import RULES, Kept, Mentions, Owned, Shared
from .schemas import schema_of

_BY_TABLE = {record.TABLE: (record, rule) for record, rule in RULES.items()}


@dataclass
class Removal:
    """The counters are of rows, by table."""

    ids: Mapping[str, frozenset[str]]  # by kind
    mentions: Mentions
    removed: Counter[str] = field(default_factory=Counter)
    ownerless: Counter[str] = field(default_factory=Counter)
    reworded: Counter[str] = field(default_factory=Counter)
    parts: dict[str, list[str]] = field(default_factory=dict)  # those that change

    def survey(self, tables: Path) -> None:
        """Of an owned table it reads only the ids."""
        for table, parts in at_one_instant(tables_in(tables)).items():
            if table.name not in _BY_TABLE:
                raise Fault(
                    f"This taskmill does not know the table {table}, so it cannot tell whose rows "
                    "those are. Upgrade taskmill, or move that folder out of the workspace."
                )
            for part in parts:
                before = self._total()
                self._count(table / part.name)
                if self._total() > before:
                    self.parts.setdefault(table.name, []).append(part.name)

    def carry_out(self, layout: Layout) -> None:
        """For the writer. One rename makes a generation without the rows the current one."""
        tables = generations.current(layout)
        with drafting(layout.generations) as folder:
            (draft := folder / "draft").mkdir()
            for table, names in self.parts.items():
                (target := draft / "tables" / table).mkdir(parents=True)
                for name in names:
                    self._rewrite(tables / table / name, target / name)
            generations.advance(layout, {tables / t: n for t, n in self.parts.items()}, draft)

    def _total(self) -> int:
        return self.removed.total() + self.ownerless.total() + self.reworded.total()

    def _count(self, part: Path) -> None:
        record, rule = _BY_TABLE[table := part.parent.name]
        if isinstance(rule, Kept):
            return
        schema = schema_of(record)
        if isinstance(rule, Owned):
            names = {*rule.by, *(rule.before or ())[:1]}
            for batch in batches_of(part, pa.schema(map(schema.field, names))):
                own, lost = self._places(batch, rule)
                self.removed[table] += len(own)
                self.ownerless[table] += len(lost - own)
            return
        for row in (row for batch in batches_of(part, schema) for row in batch.to_pylist()):
            if (left := rule.cleared(row, self.mentions)) != row:
                (self.removed if left is None else self.reworded)[table] += 1

    def _places(self, batch: pa.RecordBatch, rule: Owned) -> tuple[set[int], set[int]]:
        """Of the repository's rows, and of those without an owner."""

        def having(column: str, kind: str) -> set[int]:
            if not (ids := self.ids.get(kind)) or column not in batch.schema.names:
                return set()
            return {at for at, name in enumerate(batch[column].to_pylist()) if name in ids}

        own = set[int]().union(*(having(*pair) for pair in rule.by.items()))
        return own, having(*rule.before) if rule.before else set()

    def _rewrite(self, part: Path, target: Path) -> None:
        """Under its own name, even if nothing is left, since the names keep the store's order."""
        with opened(part) as file:
            schema = file.schema_arrow
        with part_writer(target, schema) as writer:
            for group in row_groups(self._left_of(part, schema)):
                writer.write_table(group)
        sync(target)

    def _left_of(self, part: Path, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        record, rule = _BY_TABLE[part.parent.name]
        for batch in batches_of(part, schema):
            if isinstance(rule, Owned):
                gone = set[int]().union(*self._places(batch, rule))
                yield batch.filter(pa.array([at not in gone for at in range(len(batch))]))
            elif isinstance(rule, Shared):
                newer = dict.fromkeys(schema_of(record).names)  # columns that an old part lacks
                rows = (rule.cleared(newer | row, self.mentions) for row in batch.to_pylist())
                yield pa.RecordBatch.from_pylist([row for row in rows if row], schema)
