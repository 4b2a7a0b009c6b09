"""Goes from tasks to overlays, rollouts and the pool. Each sees what the earlier ones leave."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from .expecting import Expecter, Offence, Result
from .frames import Frames, frame_name, pool_frame
from .rules import ID_COLUMNS, Rule

_TABLES = ("tasks", "overlays", "rollouts")


@dataclass(frozen=True)
class Examination:
    results: list[Result]
    seen: dict[str, set[str]]  # by table, the ids that were looked at


def examine(frames: Frames, rules: Sequence[Rule], kept_out: dict[str, set[str]]) -> Examination:
    """`kept_out` has the rows that each rule holds now. They stay out if it cannot be run."""
    expecter, left, results = Expecter(), dict(frames), list[Result]()
    seen, out = dict[str, set[str]](), dict[str, set[str]]()
    for table in _TABLES:
        name, frame = ID_COLUMNS[table], _without(frames[table], out)
        seen[table] = set(frame[name])
        own = [rule for rule in rules if rule.table == table]
        queried = {frame_name(rule): frames[frame_name(rule)] for rule in own if rule.query}
        given = {key: f.loc[f[name].isin(list(seen[table]))] for key, f in queried.items()}
        found = _run(expecter, own, {table: frame, **given})
        results += (_with_tasks(result, frame, name) for result in found)
        out[name] = {
            id
            for result in found
            if result.rule.severity == "error"
            for id in (kept_out.get(result.rule.name, ()) if result.error else result.bad)
        }
        left[table] = _without(frame, out)
    left["pool"] = pool_frame(left)
    results += _run(expecter, [rule for rule in rules if rule.table == "pool"], left)
    return Examination(results, seen | {"pool": set(left["tasks"]["task_id"])})


def _without(frame: pd.DataFrame, out: dict[str, set[str]]) -> pd.DataFrame:
    for name, ids in out.items():
        if ids and name in frame.columns:
            frame = frame.loc[~frame[name].isin(list(ids))]
    return frame


def _run(expecter: Expecter, rules: list[Rule], frames: Frames) -> list[Result]:
    suites = [[rule for rule in rules if not rule.is_custom]]
    suites += ([rule] for rule in rules if rule.is_custom)
    return [
        result
        for suite in filter(None, suites)
        for result in expecter.run(suite, frames[frame_name(suite[0])])
    ]


def _with_tasks(result: Result, frame: pd.DataFrame, name: str) -> Result:
    """A user's query need not say whose overlay or rollout a row is."""
    if result.rule.query is None or not result.bad:
        return result
    tasks = dict(zip(frame[name], frame["task_id"], strict=True))
    bad = {id: Offence(tasks[id], offence.reason) for id, offence in result.bad.items()}
    return replace(result, bad=bad)
