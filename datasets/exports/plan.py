"""Which rows an export holds, and in which order. It keeps their ids and facts in DuckDB."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import fields
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from ...warehouse.errors import BadInput, unknown_choice
from ...warehouse.layout import Layout
from ...warehouse.query import connect, fetch, named_query, sql_string
from . import Format
from .drawing import draw
from .manifest import Manifest
from .mixes import OTHERS, DataMix, Stratum
from .rows import RolloutRow

_GROUPS_AT_ONCE = 500
_WITHDRAWN_BY = ("task_id", "overlay_id", "group_id")


@contextmanager
def planning(
    layout: Layout,
    moment: datetime,
    scratch: Path,
    rollouts: bool,
    every_view: bool,
    until: datetime | None = None,
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to the store as it was, with the prompts and attempts that may be exported.

    It has no rollout that was stored after `until`.
    """
    tables = ["prompts", *["attempts"] * rollouts]
    needed = " ".join(named_query(f"export_{name}") for name in (*tables, "barred", "newest"))
    sooner = {"rollouts": min(until or moment, moment)}
    with connect(layout, None if every_view else needed, moment, sooner) as connection:
        connection.execute(f"set temp_directory = {sql_string(str(scratch / 'spill'))}")
        connection.execute("create schema plan")
        for name in tables:
            _keep(connection, name, f"export_{name}")
        yield connection


def _keep(connection: duckdb.DuckDBPyConnection, table: str, query: str, **given: Any) -> None:
    connection.execute(f"create table plan.{table} as {named_query(query)}", given or None)


class Plan:
    """A unit is what a mix draws: a task row, or a group of rollouts, which stays whole."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, format: Format, wanted: Manifest
    ) -> None:
        self._connection, self._format, self._wanted = connection, format, wanted
        self.left_out: dict[str, Counter[str]] = {}
        self.withdrawn: Collection[str] = ()  # ids to drop, after any mix's draw
        chosen = wanted.chosen
        ids = [*chosen.prompts, *(chosen.rollouts or ())] if chosen else []
        connection.from_arrow(pa.table({"id": pa.array(ids, pa.string())})).create("plan.chosen")
        if chosen is None:  # or they would be counted though they were not asked for
            for row in fetch(connection, "export_barred"):
                table = "the pool" if row["overlay_id"] is None else "the overlays"
                self.left_out.setdefault(table, Counter())[f"it is {row['why']}"] += 1
        if wanted.mix:
            self._check_sources(wanted.mix)
        if format.tasks:
            self._choose_tasks()
        if format.rollouts:
            self._choose_rollouts()

    def _choose_tasks(self) -> None:
        names = [level.effort.name for level in self._wanted.terms.levels]
        _keep(
            self._connection,
            "tasks",
            "export_task_rows",
            efforts=names if self._format.per_effort else names[-1:],
            together=self._format.images,
            every=self._wanted.chosen is None,
        )
        self._order("tasks")

    def _choose_rollouts(self) -> None:
        format, options, chosen = self._format, self._wanted.options, self._wanted.chosen
        checkpoints, by_rollout = list(options.checkpoints), bool(chosen and chosen.rollouts)
        if format.imitates and not (checkpoints or by_rollout):
            whole_run = options.max_staleness is not None
            newest = fetch(self._connection, "export_newest", whole_run=whole_run)
            checkpoints = [row["checkpoint"] for row in newest]
            checkpoints += ["search"] * (options.include_search and bool(newest))
        _keep(
            self._connection,
            "rollouts",
            "export_rollouts",
            efforts=list(options.efforts),
            checkpoints=checkpoints,
            every=chosen is None,
            by_rollout=by_rollout,
            include_search=options.include_search or format.search or "search" in checkpoints,
            keep_failed_groups=options.keep_failed_groups or format.imitates,
            max_staleness=options.max_staleness,
        )
        unfit = "select unfit, count(*) from plan.rollouts where unfit is not null group by all"
        self.left_out["the rollouts"] = Counter(dict(self._connection.sql(unfit).fetchall()))
        self._order("rollouts")

    def _check_sources(self, mix: DataMix) -> None:
        query = "select distinct repo_id, if(regexp_matches(source, '^(/|file:)'), null, source)"
        found = self._connection.sql(f"{query} from tasks").fetchall()
        known = sorted({name for names in found for name in names if name})
        for name in (name for own in (mix, *mix.phases) for name in own.source or ()):
            if name not in (*known, OTHERS):
                problem = unknown_choice("source", name, [*known, OTHERS])
                raise BadInput(f"mixes.{self._wanted.options.mix}: {problem}")

    def _order(self, table: str) -> None:
        connection, mix = self._connection, self._wanted.mix
        if mix is None:
            connection.execute(
                f"create table plan.{table}_order as select distinct unit as position, unit, "
                f"null::varchar as phase, 0 as repeat from plan.{table} where unit is not null "
                "order by position"
            )
            return
        found = connection.execute(named_query("export_strata"), [f"plan.{table}", mix.seed])
        members = {Stratum(*row[:-1]): np.array(row[-1], np.int64) for row in found.fetchall()}
        query = f"select dense_rank() over (order by min(task_id)) as task from plan.{table}"
        found = connection.sql(f"{query} where unit is not null group by unit order by unit")
        tasks = np.array([task for (task,) in found.fetchall()], np.int64)
        phases = draw(mix, members, mix.max_repeats if self._format.repeats else 1, tasks)
        units = np.concatenate([drawn.units for drawn in phases])
        names = [pa.repeat(pa.scalar(d.phase, pa.string()), len(d.units)) for d in phases]
        order = {
            "position": np.arange(len(units)),
            "unit": units,
            "phase": pa.concat_arrays(names),
            "repeat": np.concatenate([drawn.repeats for drawn in phases]),
        }
        connection.from_arrow(pa.table(order)).create(f"plan.{table}_order")
        undrawn = f"select count(unit) from plan.{table} anti join plan.{table}_order using (unit)"
        reasons = self.left_out.setdefault(
            "the task rows" if table == "tasks" else "the rollouts", Counter()
        )
        reasons["the mix did not draw it"] = connection.sql(undrawn).fetchall()[0][0]

    def batches(self, table: str, units: int) -> Iterator[list[dict[str, Any]]]:
        """No query stays open between two, so the connection is free meanwhile."""
        ((count,),) = self._connection.sql(f"select count(*) from plan.{table}_order").fetchall()
        within = ", group_index, rollout_id" * (table == "rollouts")
        query = (
            f"from plan.{table}_order join plan.{table} using (unit) "
            f"where position >= ? and position < ? order by position{within}"
        )
        for start in range(0, count, units):
            found = self._connection.sql(query, params=[start, start + units]).to_arrow_table()
            yield [
                row
                for row in found.to_pylist()
                if not any(row.get(name) in self.withdrawn for name in _WITHDRAWN_BY)
            ]

    def groups(self) -> Iterator[list[RolloutRow]]:
        names = [field.name for field in fields(RolloutRow)]
        for batch in self.batches("rollouts", _GROUPS_AT_ONCE):
            for _, rows in groupby(batch, lambda row: row["position"]):
                yield [RolloutRow(**{name: row[name] for name in names}) for row in rows]

    def groups_rewarding(self, rollout_ids: list[str]) -> list[str]:
        """Those in which one of these counts as a success, exported or in the baseline."""
        return self._groups("success", rollout_ids)

    def groups_holding(self, rollout_ids: list[str]) -> list[str]:
        """Those in which one of these is exported or in the baseline."""
        return self._groups("success is not null and not quarantined", rollout_ids)

    def _groups(self, condition: str, rollout_ids: list[str]) -> list[str]:
        if not self._format.rollouts:
            return []
        query = (
            f"select distinct group_id from plan.attempts where {condition} and rollout_id in "
            "(select unnest(?::varchar[])) and group_id in "
            "(select group_id from plan.rollouts semi join plan.rollouts_order using (unit))"
        )
        return [name for (name,) in self._connection.execute(query, [rollout_ids]).fetchall()]

    def ids(self, column: str) -> set[str]:
        """All that the rows have."""
        tables = ["tasks"] * (self._format.tasks and column in ("task_id", "overlay_id"))
        found = set[str]()
        for table in tables + ["rollouts"] * self._format.rollouts:
            rows = f"plan.{table} semi join plan.{table}_order using (unit)"
            query = f"select distinct {column} from {rows} where {column} is not null"
            found.update(name for (name,) in self._connection.sql(query).fetchall())
        return found
