"""An export's Parquet files, and the columns that several formats share."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Features, Json, List, Value

from ...verifiers.overlays.presenting import needs_agent
from .job import Job
from .rows import RolloutRow, Row, TaskRow

TEXT, WHOLE, NUMBER, FLAG = (Value(name) for name in ("string", "int64", "float64", "bool"))
MESSAGES = List({"role": TEXT, "content": TEXT})
OBJECTS = List(Json())  # of any shape, so that no message gains the keys of another as nulls

ORIGIN = {"kind": TEXT, "source": TEXT, "licence": TEXT}
EPISODE = {
    "task_id": TEXT,
    "overlay_id": TEXT,
    "verifier_version": WHOLE,
    "effort": TEXT,
    "turns": WHOLE,
    "tokens": WHOLE,
    "reply_tokens": WHOLE,
    "lambda": NUMBER,
    "mode": TEXT,
}
TASK = {"prompt": MESSAGES, **EPISODE, **ORIGIN}
ROLLOUT = {
    "group_id": TEXT,
    "task_id": TEXT,
    "overlay_id": TEXT,
    "verifier_version": WHOLE,
    "checkpoint": TEXT,
    "is_language_model": FLAG,
    "effort": TEXT,
    **ORIGIN,
}
_PLACE = {"phase": TEXT, "position": WHOLE, "repeat": WHOLE}

_ROWS_AT_ONCE, _BYTES_AT_ONCE = 32, 16 << 20


def task_columns(job: Job, row: TaskRow) -> dict[str, Any]:
    """Those of `TASK`, and `tools`."""
    effort, is_one_reply = row.level.effort, job.terms.is_one_reply(row.problem.task)
    prompt, tools = job.terms.opening(row.problem, row.overlay, effort)
    return {
        **vars(row),
        **vars(effort),
        "prompt": prompt,
        "tools": tools,
        "overlay_id": row.overlay_id,
        "effort": effort.name,
        "lambda": row.level.cost_penalty,
        "mode": "one-reply" if is_one_reply else "agent",
    }


def rollout_columns(row: RolloutRow) -> dict[str, Any]:
    return {**vars(row), "lambda": row.cost_penalty}


def task_rows(job: Job, table: str = "tasks") -> Iterator[TaskRow]:
    """Without those whose constraints the policy would never be shown, or could never meet."""
    for row in job.task_rows():
        if needs_agent(row.overlay) and job.terms.is_one_reply(row.problem.task):
            job.leave_out("its overlay needs an agent, and it is answered in one reply", table)
        else:
            yield row


class Table:
    def __init__(self, job: Job, name: str, columns: Mapping[str, Any]) -> None:
        self._job, self._name, self._columns = job, name, columns
        # The features are spelled out in the metadata, so that a loader infers nothing.
        self._schema = Features(columns).arrow_schema
        self._writer: pq.ParquetWriter | None = None
        self._rows: list[Mapping[str, Any]] = []
        self._batches: list[pa.RecordBatch] = []
        self._bytes = 0
        self.length = job.tally.rows[name] = 0

    def add(self, row: Row, values: Mapping[str, Any]) -> None:
        """Values that have no column are not written."""
        self._job.wrote(row, self._name)
        self.add_unmixed({**values, "phase": row.phase, "repeat": row.repeat})

    def add_unmixed(self, values: Mapping[str, Any]) -> None:
        given = {**values, "position": self.length}
        self._rows.append({name: given[name] for name in self._columns})
        self.length += 1
        if len(self._rows) == _ROWS_AT_ONCE:
            self._convert()
            if self._bytes >= _BYTES_AT_ONCE:
                self._write()

    def close(self) -> None:
        self._convert()
        self._write()
        self._job.tally.rows[self._name] = self.length
        if self._writer:
            self._writer.close()
            self._job.add_config(self._name, f"{self._name}.parquet")

    def _convert(self) -> None:
        rows, self._rows = self._rows, []
        if rows:
            columns = [
                self._array(field, [row[field.name] for row in rows]) for field in self._schema
            ]
            self._batches.append(pa.record_batch(columns, schema=self._schema))
            self._bytes += self._batches[-1].nbytes

    def _array(self, field: pa.Field, values: Sequence[Any]) -> pa.Array:
        if self._columns[field.name] is not OBJECTS:
            return pa.array(values, field.type)
        texts = [None if v is None else [json.dumps(item) for item in v] for v in values]
        return pa.array(texts, pa.list_(pa.string())).cast(field.type)

    def _write(self) -> None:
        batches, self._batches, self._bytes = self._batches, [], 0
        if batches:
            path = self._job.folder / f"{self._name}.parquet"
            self._writer = self._writer or pq.ParquetWriter(path, self._schema, compression="zstd")
            self._writer.write_table(pa.Table.from_batches(batches))


@contextmanager
def table(job: Job, name: str, columns: Mapping[str, Any], mixed: bool = True) -> Iterator[Table]:
    """`NAME.parquet`, which `load_dataset` opens by that name. An empty table gets no file."""
    made = Table(job, name, {**columns, **(_PLACE if mixed else {})})
    try:
        yield made
    finally:
        made.close()
