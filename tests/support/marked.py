"""Stores in which every text of a repository has its marker, and a search for that marker."""

import dataclasses
import gzip
import io
import json
import os
import typing
import zipfile
from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from helpers import context_of

from taskmill.api import Workspace
from taskmill.warehouse import records as r
from taskmill.warehouse.purge_rules import RULES, Owned
from taskmill.warehouse.schemas import _hints

GONE, STAYS = "zqgonezq", "zqstayszq"
# `lib-extra` has a name that contains the other's.
MARKERS = {"lib": GONE, "lib-extra": STAYS}
_NAMED = (
    *("environment_id", "task_id", "overlay_id", "rollout_id", "episode_id", "finding_id"),
    *("group_id", "candidate_id", "writing_id", "external_id", "case_id"),
)


def id_of(repo, column):
    return f"{column[:-3]}{list(MARKERS).index(repo)}f0"


def filled(hint, text):
    """A value of this type, in which every text is `text`."""
    if typing.get_origin(hint) is typing.Literal:
        return typing.get_args(hint)[0]
    if typing.get_origin(hint) is tuple:
        return (filled(typing.get_args(hint)[0], text),)
    if dataclasses.is_dataclass(hint):
        own = {name: kind for name, kind in _hints(hint).items() if kind is not datetime}
        return hint(**{name: filled(kind, text) for name, kind in own.items()})
    return {str: text, bytes: text.encode(), int: 1, float: 1.0, bool: True}[hint]


def row_of(record, repo, text=None, **fields):
    given = {column: id_of(repo, column) for column in _NAMED}
    given |= {"repo_id": repo, "unit": repo, "source": f"https://git.example/acme/{repo}.git"}
    given |= {"checkpoint": "base", "effort": "low", "id": id_of(repo, "task_id"), "python": "3.11"}
    given |= dict.fromkeys(("base_id", "replaces", "duplicate_of", "image", "image_digest"))
    given |= {"statement": f"Mend what is wrong with the {MARKERS[repo]} function, and no more."}
    given |= {"messages": json.dumps([{"role": "user", "content": MARKERS[repo]}])}
    given |= {"evidence": json.dumps({"why": MARKERS[repo]}), "error": None}
    given |= {"packages": (repo,), "test_command": None, "installed": (), "lock": ()}
    own = {name: value for name, value in given.items() if name in _hints(record)}
    return dataclasses.replace(filled(record, text or MARKERS[repo]), **own | fields)


def shared_rows():
    tasks = [id_of(repo, "task_id") for repo in MARKERS]
    problems = (
        f"https://git.example/acme/lib.git: {GONE} does not build",
        f"Tasks that could not be hardened: 1. {tasks[0]}: {GONE}",
        f"pypi:lib-extra==1: {STAYS}",
    )
    yield dataclasses.replace(
        filled(r.RunEvent, "run"), problems=problems, url="https://ui.example/1"
    )
    check = dataclasses.replace(
        filled(r.Check, "check"), error=None, offender_reasons=(GONE, STAYS)
    )
    yield dataclasses.replace(check, offenders=tuple(tasks), offender_tasks=tuple(tasks))
    pool = {"subject": "pool", "offenders": tuple(MARKERS), "offender_tasks": ("", "")}
    yield dataclasses.replace(check, name="own", observed=f"It saw ['{GONE}'].", **pool)
    reasons = (f"own does not hold. It saw ['{GONE}'].", "size does not hold. It saw 12.")
    yield dataclasses.replace(filled(r.Validation, "gate"), reasons=reasons)
    yield r.BadRow(file="reports.json", place="acme__lib-12", reason=GONE)
    yield r.BadRow(file="reports.json", place="acme__lib-extra-12", reason=STAYS)
    yield r.Round(round=1, standings=(r.Standing("base", 2, 0),))
    yield r.Checkpoint(checkpoint="base", run="r", endpoint="http://model.example/v1")


def marked(root):
    """A row of each repository in every table that has such rows, and their folders."""
    store = context_of(workspace := Workspace(root)).store
    owned = [record for record, rule in RULES.items() if isinstance(rule, Owned)]
    store.append([*(row_of(record, repo) for repo in MARKERS for record in owned), *shared_rows()])
    for repo, marker in MARKERS.items():
        name = id_of(repo, "environment_id")
        for folder in (f"environments/{name}/tree", f"cache/bytecode/{name}"):
            written(root / folder / "code.py", marker)
    workspace.compact()


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def every_row(workspace):
    tables = sorted((workspace.root / "tables").iterdir())
    return {
        table.name: [
            row
            for part in sorted(table.glob("*.parquet"))
            for row in pq.read_table(part).to_pylist()
        ]
        for table in tables
    }


def holding(root, marker):
    """The files that have the marker in their names, their bytes or their decoded contents."""
    found = []
    for top, folders, files in os.walk(root):
        for path in (Path(top, name) for name in (*folders, *files)):
            is_file = path.is_file() and not path.is_symlink()
            if marker in path.name or (is_file and marker.encode() in _decoded(path)):
                found.append(str(path.relative_to(root)))
    return sorted(found)


def _decoded(path):
    data = path.read_bytes()
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return data + str(pq.read_table(io.BytesIO(data)).to_pylist()).encode()
    if data.startswith(b"\x1f\x8b"):
        return gzip.decompress(data)
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        return b"".join(map(archive.read, archive.namelist()))
    if data[8:12] == b"DUCK":
        with duckdb.connect(path, read_only=True) as connection:
            tables = connection.sql("select table_name from duckdb_tables").fetchall()
            rows = (connection.sql(f'select t::varchar from "{n}" t').fetchall() for (n,) in tables)
            return data + str(list(rows)).encode()
    return data
