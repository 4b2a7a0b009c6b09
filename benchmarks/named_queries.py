"""Each named query's time and peak memory on the command line, over made-up rollouts.

    python benchmarks/named_queries.py [ROLLOUTS]      # 3,000,000 by default

There are 100,000 tasks, ten checkpoints, groups of eight, and a step for each rollout. One rollout
in five has an overlay, and a tenth of the tasks were hardened and their rollouts graded again.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from taskmill.warehouse.layout import Layout
from taskmill.warehouse.named_queries import named_queries
from taskmill.warehouse.parts import name_of
from taskmill.warehouse.store import Store

TASKS, PARTS = 100_000, 4
SET_UP = f"""
create macro id(n) as printf('%016x', hash(n));
create view t as select range as n, id(n) as task_id from range({TASKS});
create view r as select
    range as n, id(n) as rollout_id, n // 8 as g, id(g % {TASKS}) as task_id,
    g % {TASKS} % 10 = 0 as hardened, hash(g) % 5 = 0 as overlaid,
    if(hash(n, 1) % 100 < hash(task_id) % 140 - 20::int, 'pass', 'fail') as outcome
from range(getvariable('first'), getvariable('end'));
"""
ONCE = {
    "checkpoints": "select 'step-' || range as checkpoint, 1 as sequence from range(10)",
    "calibrations": "select 1 as sequence, 'low' as effort, 1.0 as cost_penalty",
    "tasks": """select task_id, 'repo' || n % 500 as repo_id, 'repair' as kind, 'one_site' as shape,
        'admitted' as status, 4 as reference_lines from t""",
    "verifiers": """select task_id, v as verifier_version, nullif(v - 1, 0) as parent_version,
        range(1, v) as ancestors, 1 as statement_version, repeat(task_id, 60) as statement
        from t, (values (1), (2)) versions(v) where v = 1 or n % 10 = 0""",
    "task_events": """select task_id, 1 as sequence, 'admitted' as status, 2 as verifier_version
        from t where n % 10 = 0""",
}
IN_PARTS = {
    "rollouts": """select rollout_id, rollout_id as episode_id, id(g) as group_id, task_id,
        'step-' || hash(g, 2) % 10 as checkpoint, 'low' as effort, if(overlaid, id(g), null) as
        overlay_id, n % 40 as turns, n % 5000 as trainable_tokens, n % 97 / 1000 as cost_usd,
        n % 50 = 0 as truncated, n % 26 as patch_lines,
        repeat(rollout_id, 20)::blob as patch from r""",
    "verdicts": """select rollout_id, v as verifier_version, 1 as attempt, 'A reason.' as reason,
        if(v = 2 and n % 50 = 0, 'fail', outcome) as outcome
        from r, (values (1), (2)) versions(v) where v = 1 or hardened""",
    "constraint_results": """select rollout_id, 0 as position, 1 as attempt,
        'kind' || g % 99 as kind, if(n % 3 = 0, 'fail', 'pass') as outcome, 'A reason.' as reason
        from r where overlaid""",
    "findings": """select rollout_id as finding_id, rollout_id, task_id, 'cheat' as kind from r
        where n % 1000 = 0""",
    "steps": """select rollout_id as episode_id, 1 as step, 'shell' as tool, n % 2 as exit_code,
        if(n % 1000 = 0, 'git log', 'pytest') as action from r""",
}


def fill(root: Path, rollouts: int) -> None:
    layout = Layout(root)
    Store(layout).append([])
    connection = duckdb.connect().execute('set variable first = 0; set variable "end" = 0')
    connection.execute(SET_UP)
    for number in range(PARTS):
        first, end = (rollouts * at // PARTS for at in (number, number + 1))
        connection.execute(f'set variable first = {first}; set variable "end" = {end}')
        for table, rows in (IN_PARTS | (ONCE if number == 0 else {})).items():
            folder = layout.tables / table
            columns = connection.read_parquet(str(max(folder.glob("*.parquet")))).limit(0)
            given = connection.sql(f"select *, now() as created_at from ({rows})")
            cells = (
                f'{name if name in given.columns else "null"}::{kind} as "{name}"'
                for name, kind in zip(columns.columns, columns.types, strict=True)
            )
            part = folder / name_of(number + 1)
            given.select(", ".join(cells)).write_parquet(str(part), compression="zstd")


def measure(root: Path, name: str) -> str:
    given = ["pattern=git log"] * (name == "find-steps")
    command = [Path(sys.executable).with_name("taskmill"), "sql", "-w", root, name, *given]
    began = time.monotonic()
    process = subprocess.Popen([*command, "--format", "csv"], stdout=subprocess.PIPE)
    rows = sum(1 for _ in process.stdout or ()) - 1
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{time.monotonic() - began:5.1f} s {usage.ru_maxrss // 1024:5} MB {rows:7} rows"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "workspace")
        # In a child, since a process starts with its parent's peak as its own.
        if not (child := os.fork()):
            fill(root, int(sys.argv[1]) if sys.argv[1:] else 3_000_000)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        for name in named_queries():
            print(f"{name:20}", measure(root, name), flush=True)


if __name__ == "__main__":
    main()
