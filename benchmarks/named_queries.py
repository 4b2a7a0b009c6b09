"""Each named query against a hand-written one on a flat Parquet file: time and peak memory.

    python benchmarks/named_queries.py [--rollouts 10000000] [--runs 3] [--keep FOLDER] [NAME]...

The rows are those of `made_up_history.py`. The hand-written queries are in `sql/by_hand/`. Each
reads one file that has a row for each thing that it counts, with every verdict already resolved.
The two must give the same answer.

A command is `taskmill sql NAME --format csv`, or a Python process that imports DuckDB and prints
CSV. A query alone is from connecting to having every row in Python, with the imports done. Both
are measured after `taskmill compact`. The last column is after a rollout and a verdict have
been stored, which leaves no materialised view of rollouts fresh.
"""

import argparse
import math
import pickle
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import PROGRAM, Cost, measured, table

from taskmill.warehouse.named_queries import named_queries

HERE = Path(__file__).parent
PARAMETERS = {"find-steps": ["pattern=git (log|show)"]}
BY_HAND = """
import csv, sys, duckdb
found = duckdb.connect().execute("set enable_progress_bar = false").execute(sys.argv[1])
csv.writer(sys.stdout).writerows([[column[0] for column in found.description], *found.fetchall()])
"""
TIMED = """
import pickle, sys, time, duckdb
from functools import partial
from pathlib import Path
from taskmill.warehouse.layout import Layout
from taskmill.warehouse.query import connect_now
from taskmill.warehouse.user_queries import asking
query, *ours = sys.argv[1:]
began = time.perf_counter(), time.process_time()
if ours:
    layout, given = Layout(Path(ours[0])), dict(pair.split("=") for pair in ours[1:])
    with asking(layout, partial(connect_now, layout), query, given) as asked:
        rows = list(asked.rows()[1])
else:
    rows = duckdb.connect().execute("set enable_progress_bar = false").execute(query).fetchall()
spent = time.perf_counter() - began[0], time.process_time() - began[1]
pickle.dump((spent, rows), sys.stdout.buffer)
"""
# These change no answer, so that the answers can be compared again.
ONE_MORE_APPEND = """
import sys, duckdb
from dataclasses import replace
from pathlib import Path
from taskmill.warehouse.layout import Layout
from taskmill.warehouse.records import ParkedRollout, Verdict
from taskmill.warehouse.store import Store
store = Store(Layout(Path(sys.argv[1])))
query = f"select rollout_id from '{store.layout.tables}/verdicts/*.parquet' limit 1"
last = store.read(Verdict, rollout_id=duckdb.sql(query).fetchall()[0][0])[-1]
parked = ParkedRollout(rollout_id=last.rollout_id, group_id="", checkpoint="")
store.append_beside([parked, replace(last, attempt=last.attempt + 1)])
"""


class Contest:
    def __init__(self, folder: Path, runs: int, clock: int) -> None:
        self.root, self.flat = folder / "workspace", folder / "flat"
        self._runs, self._clock = runs, clock

    def commands(self, name: str) -> tuple[Cost, Cost]:
        theirs = [sys.executable, "-c", BY_HAND, by_hand(name)]
        runs = [(self.command(name), measured(theirs, cwd=self.flat)) for _ in range(self._runs)]
        ours, others = (
            Cost(*map(statistics.median, zip(*side, strict=True)))
            for side in zip(*runs, strict=True)
        )
        return ours, others

    def command(self, name: str) -> Cost:
        given = PARAMETERS.get(name, [])
        return measured([PROGRAM, "sql", "-w", self.root, name, *given, "--format", "csv"])

    def alone(self, name: str, runs: int | None = None) -> tuple[float, float, int]:
        """The seconds of each, and the number of rows on which they agree."""
        sides = ([name, self.root, *PARAMETERS.get(name, [])], [by_hand(name)])
        found = [[self._timed(side) for side in sides] for _ in range(runs or self._runs)]
        (_, ours), (_, theirs) = found[0]
        assert ours, f"{name} gives no rows"
        for one, other in zip(ours, theirs, strict=True):
            assert all(map(is_same, one, other)) and len(one) == len(other), (name, one, other)
        seconds = [statistics.median(run[side][0][self._clock] for run in found) for side in (0, 1)]
        return *seconds, len(ours)

    def _timed(self, arguments: list) -> tuple[tuple[float, float], list[tuple]]:
        command = [sys.executable, "-c", TIMED, *arguments]
        return pickle.loads(subprocess.check_output(command, cwd=self.flat))


def by_hand(name: str) -> str:
    return (HERE / "sql" / "by_hand" / f"{name}.sql").read_text()


def is_same(one: object, other: object) -> bool:
    """A sum's last bits depend on its order."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9)
    return one == other


def compare(folder: Path, options: argparse.Namespace) -> None:
    clock = int(options.processor_time)
    contest, names = Contest(folder, options.runs, clock), options.names or list(named_queries())
    if not contest.flat.exists():
        making = [HERE / "made_up_history.py", str(options.rollouts), contest.root, contest.flat]
        subprocess.run([sys.executable, *making], check=True)
    compaction = measured([PROGRAM, "compact", "-w", contest.root])
    rows = []
    for name in names:
        ours, theirs = contest.commands(name)
        own, by_them, count = contest.alone(name)
        rows.append([
            *(f"`{name}`", f"{count:,}"),
            *(f"{ours[clock]:.2f}", f"{theirs[clock]:.2f}", f"{ours[clock] / theirs[clock]:.1f}"),
            *(f"{own:.2f}", f"{by_them:.2f}", f"{own / by_them:.1f}"),
            *(f"{ours.megabytes:,.0f}", f"{theirs.megabytes:,.0f}"),
        ])  # fmt: skip
        print(*rows[-1], file=sys.stderr)
    if not options.fresh_only:
        subprocess.run([sys.executable, "-c", ONE_MORE_APPEND, contest.root], check=True)
    for name, row in zip(names, rows, strict=True):
        if not options.fresh_only:
            contest.alone(name, runs=1)
        row.append("" if options.fresh_only else contest.command(name).told(clock))
    heads = ("Command, s", "By hand", "Ratio", "Query alone, s", "By hand", "Ratio")
    print(table(["Query", "Rows", *heads, "Peak, MB", "By hand", "After an append"], rows))
    print(f"\n`taskmill compact` took {compaction.told(clock)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, every named query")
    parser.add_argument("--rollouts", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3, help="the median is given")
    parser.add_argument("--keep", type=Path, help="where the rows stay for the next run")
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine")
    parser.add_argument("--fresh-only", action="store_true", help="leave out the last column")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare((options.keep or Path(scratch)).resolve(), options)


if __name__ == "__main__":
    main()
