"""Runs a snapshot's named queries, where nothing but DuckDB can be imported.

Its arguments are the snapshot, and each query's variables as JSON. The results go to the working
directory.
"""

import json
import sys
from pathlib import Path


class OnlyDuckdb:
    @staticmethod
    def find_spec(name, *_):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "duckdb", "_duckdb"}:
            raise ModuleNotFoundError(name)


if __name__ == "__main__":
    sys.meta_path.insert(0, OnlyDuckdb)
    import duckdb

    snapshot, given = Path(sys.argv[1]), json.loads(sys.argv[2])
    with duckdb.connect(snapshot / "warehouse.duckdb", read_only=True) as database:
        for file in (snapshot / "queries").iterdir():
            connection = database.cursor()
            for name, value in given.get(file.stem, {}).items():
                connection.execute(f"set variable {name} = ?", [value])
            for way, query in (("file", file.read_text()), ("view", f'from "{file.stem}"')):
                connection.sql(query).write_parquet(f"{file.stem}.{way}.parquet")
