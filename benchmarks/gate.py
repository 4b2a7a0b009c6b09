"""The time and memory of `taskmill validate` on a large pool.

    python benchmarks/gate.py WORKSPACE [TASKS...]

A copy of the workspace is filled with clones of its tasks, with their real statements, patches and
lists of tests. The gate runs twice at each size, the second time with nothing changed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from taskmill.warehouse.layout import Layout
from taskmill.warehouse.records import Task, Verifier
from taskmill.warehouse.schemas import to_table
from taskmill.warehouse.store import Store


def fill(root: Path, size: int) -> None:
    """Parts are written directly, since records of so many long lists take minutes to make."""
    store = Store(Layout(root))
    with store.writing():
        tables = {Task: store.read(Task), Verifier: store.read(Verifier, verifier_version=1)}
        for record, rows in tables.items():
            table = to_table(record, sorted(rows, key=lambda row: row.task_id))
            for start in range(len(table), size, len(table)):
                names = [f"clone{number}" for number in range(start, start + len(table))]
                columns = {"task_id": names, "keys": [[name] for name in names]}
                clones = table
                for name in columns.keys() & set(table.column_names):
                    at = table.schema.get_field_index(name)
                    clones = clones.set_column(at, name, pa.array(columns[name]))
                path = store.layout.tables / record.TABLE / f"{time.time_ns():020d}.parquet"
                pq.write_table(clones.slice(0, size - start), path, compression="zstd")


def measure(root: Path) -> str:
    command = [Path(sys.executable).with_name("taskmill"), "validate", "-w", root]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    said = process.stdout.read().partition("\n")[0]
    _, _, usage = os.wait4(process.pid, 0)
    return f"{usage.ru_utime + usage.ru_stime:.0f} CPU s, {usage.ru_maxrss // 1024} MB  {said}"


def main() -> None:
    for size in map(int, sys.argv[2:] or (10_000, 100_000)):
        with tempfile.TemporaryDirectory() as scratch:
            root, unused = Path(scratch, "workspace"), shutil.ignore_patterns("exports", "cache")
            shutil.copytree(sys.argv[1], root, symlinks=True, ignore=unused)
            # In a child, since a process starts with its parent's peak as its own.
            if not (child := os.fork()):
                fill(root, size)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
            for run in ("first", "again"):
                print(f"{size} tasks, {run}: {measure(root)}", flush=True)


if __name__ == "__main__":
    main()
