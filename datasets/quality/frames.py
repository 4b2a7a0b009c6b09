"""The flat frames that expectations look at. Texts are read in batches, and only facts are kept."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from importlib import metadata
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
from pandas.core.util.hashing import hash_pandas_object

from ...warehouse.errors import BadInput
from ...warehouse.ids import digest
from ...warehouse.layout import Layout
from ...warehouse.parts import names_in, tables_in
from ...warehouse.query import Views, named_query
from ...warehouse.read_only import check_reading
from .rules import ID_COLUMNS, Rule
from .statements import Reading, read_statement, secrets_of

Frames = dict[str, pd.DataFrame]

_ROWS_AT_ONCE = 500
_QUERIES = ("references", "statements", "tasks", "overlays", "rollouts", "audits")
# No frame reads these, and they are written between one run of the gate and the next.
_UNREAD = (
    *("validations", "checks", "quarantine_events"),
    *("calibrations", "baseline_choices", "run_events", "exports"),
)


@contextmanager
def _ungated(views: Views, query: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """The store without the gate's own quarantine, or a bad row would pass by being out of sight.

    The transaction is never committed, so no other query sees it so.
    """
    with views.session(f"{query}\n{named_query('gate_unheld')}") as session:
        yield session.execute(f"begin; {named_query('gate_unheld')}")


def read_frames(views: Views, rules: Iterable[Rule]) -> Frames:
    """By table, and for a rule with a query of its own by `frame_name`."""
    queries = {name: named_query(f"gate_{name}") for name in _QUERIES}
    with _ungated(views, "\n".join(queries.values())) as session:
        session.register("readings", _readings(session, queries))
        frames = {name: session.sql(queries[name]).df() for name in _QUERIES[2:]}
    for rule in rules:
        if rule.query is not None:
            frames[frame_name(rule)] = _own_frame(views, rule, rule.query)
    return frames


def frame_name(rule: Rule) -> str:
    return rule.table if rule.query is None else f"query {rule.name}"


def _own_frame(views: Views, rule: Rule, query: str) -> pd.DataFrame:
    place = f"quality.expectations.{rule.name}.query"
    with _ungated(views, query) as session:
        try:
            frame = session.sql(check_reading(session, query).query).df()
        except (BadInput, duckdb.Error) as error:
            raise BadInput(f"{place}: {error}") from None
    if (needed := ID_COLUMNS.get(rule.subject)) and needed not in frame.columns:
        raise BadInput(
            f"{place}: It needs a column `{needed}`, to say which {rule.subject} are bad. "
            'Select that too, or set subject = "pool".'
        )
    return frame


def _readings(session: duckdb.DuckDBPyConnection, queries: Mapping[str, str]) -> pa.Table:
    """Two passes and no join, which would hold every text in memory."""
    versions, secrets = {}, {}
    for task_id, version, *texts in _rows(session, queries["references"]):
        versions[task_id], secrets[task_id] = version, secrets_of(*texts)
    found = {
        task_id: read_statement(statement or "", secrets[task_id], fail_to_pass or (), answer)
        for task_id, version, statement, fail_to_pass, answer in _rows(
            session, queries["statements"]
        )
        if versions.get(task_id) == version
    }
    columns = {
        name: pa.array(
            [getattr(reading, name) for reading in found.values()],
            pa.bool_() if name.startswith("has_") else pa.string(),
        )
        for name in (field.name for field in fields(Reading))
    }
    return pa.table({"task_id": pa.array(list(found), pa.string()), **columns})


def _rows(session: duckdb.DuckDBPyConnection, query: str) -> Iterator[tuple[Any, ...]]:
    result = session.execute(query)
    while rows := result.fetchmany(_ROWS_AT_ONCE):
        yield from rows


def pool_frame(left: Frames) -> pd.DataFrame:
    """One row for the whole, and one for each repository, kind of task and audited checkpoint."""
    tasks, rollouts = left["tasks"], left["rollouts"]
    graded = rollouts["outcome"].notna().mean() if len(rollouts) else float("nan")
    whole = {"id": "pool", "tasks": tasks["task_id"].nunique(), "graded_share": graded}
    training = tasks.loc[tasks["split"] == "train"]
    shares = [
        training[column].value_counts(normalize=True).rename(name).rename_axis("id").reset_index()
        for column, name in (("repo_id", "source_share"), ("kind", "kind_share"))
    ]
    parts = [pd.DataFrame([whole]), *shares, left["audits"]]
    return pd.concat(parts, ignore_index=True).astype({"tasks": "Int64"})


def parts_id(layout: Layout) -> str:
    """While it is the same, so are the built-in frames. It reads no rows."""
    tables = (table for table in tables_in(layout.tables) if table.name not in _UNREAD)
    names = (f"{table.name}/{name}" for table in tables for name in names_in(table))
    queries = (named_query(f"gate_{name}") for name in _QUERIES)
    return digest(metadata.version("taskmill"), *queries, *names)


def frames_id(frames: Frames) -> str:
    """Equal for the same rows in any order."""
    parts: list[str | int] = []
    for name, frame in frames.items():
        # A user's query may give lists, which cannot be hashed as they are.
        plain = frame.astype({n: str for n, kind in frame.dtypes.items() if kind == "object"})
        hashes: Any = hash_pandas_object(plain, index=False)
        parts += [name, *frame.columns, int(hashes.to_numpy().sum())]
    return digest(*parts)
