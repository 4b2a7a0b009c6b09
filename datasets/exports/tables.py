"""Writes tasks, overlays and scored rollouts as a folder that `datasets.load_dataset` opens."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ...warehouse.layout import publishing
from ...warehouse.query import fetch, stream
from ..pages import render

MANIFEST = "manifest.json"


def write_export(
    connection: duckdb.DuckDBPyConnection, folder: Path, *, keep_failed_groups: bool
) -> dict[str, int]:
    """Fill a new folder, and return each table's number of rows. An empty table gets no file."""
    folder.mkdir()
    options: Mapping[str, dict[str, bool]] = {
        "tasks": {},
        "overlays": {},
        "rollouts": {"keep_failed_groups": keep_failed_groups},
    }
    rows, hashes = {}, {}
    for name, parameters in options.items():
        path = folder / f"{name}.parquet"
        reader = stream(connection, f"export_{name}", **parameters)
        with pq.ParquetWriter(path, _features_schema(reader.schema), compression="zstd") as writer:
            for batch in reader:
                writer.write_batch(batch.cast(writer.schema))
        rows[name] = pq.read_metadata(path).num_rows
        if not rows[name]:
            path.unlink()
            continue
        with path.open("rb") as file:
            hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    manifest = {
        "format": "parquet",
        "rows": rows,
        "sha256": hashes,
        "keep_failed_groups": keep_failed_groups,
        "lambda": fetch(connection, "calibration"),
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    card = render("card.md", manifest=manifest, mix=fetch(connection, "pool_mix"))
    (folder / "README.md").write_text(card, encoding="utf-8")
    return rows


def _features_schema(schema: pa.Schema) -> pa.Schema:
    """With the `datasets` features spelled out in its metadata, so that a loader infers nothing."""
    from datasets import Features

    return Features.from_arrow_schema(schema).arrow_schema


def point_latest(exports: Path, name: str) -> None:
    with publishing(exports / "latest") as draft:
        os.symlink(name, draft)
