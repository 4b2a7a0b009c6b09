"""Writes rollouts to a file, and reads them back."""

import json
from collections import namedtuple

from taskmill.environments.pools.rows import FileRows
from taskmill.rollouts.readers import ReportedVerdict, Trajectory, stream_rollouts
from taskmill.warehouse.records import BadRow

Found = namedtuple("Found", "trajectories verdicts bad_rows")


def read_rollouts(path, rows, tools):
    if (items := stream_rollouts(path, rows, tools)) is None:
        return None
    found, kinds = list(items), (Trajectory, ReportedVerdict, BadRow)
    return Found(*([item for item in found if isinstance(item, kind)] for kind in kinds))


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in rows))
    return path


def read_file(path, tools=None):
    return read_rollouts(path, FileRows(path), tools or {})


def steps(run):
    return [(a.turn, a.kind, a.action, a.observation, a.exit_code) for a in run.episode.actions]


def roles(run):
    return " ".join(message["role"] for message in run.episode.messages)
