"""Completes an export that a format has written: its dataset card and its manifest."""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...warehouse.errors import Refused
from ..pages import render
from . import Format
from .job import Job
from .manifest import MANIFEST, Manifest, Reasons
from .mixes import reached


def finish(job: Job, format: Format, wanted: Manifest) -> Manifest:
    """`wanted` has what was asked for. The result also has what came of it."""
    tally, left_out = job.tally, _sorted(job.tally.left_out)
    if not tally.rows.total() and wanted.withdrawn:
        raise Refused(
            "Nothing was exported, because the manifest's tasks or overlays have all been "
            "quarantined or barred from training since."
        )
    if not tally.rows.total():
        raise Refused(f"Nothing was exported, because no row is left. {_why(format, left_out)}")
    tables = [name for name in tally.rows if name in tally.strata]
    mix = wanted.mix
    manifest = replace(
        wanted,
        rows=dict(tally.rows),
        left_out=left_out,
        marked=_sorted(tally.marked),
        reached=tuple(reached(mix, t, tally.strata[t], tally.repeats[t]) for t in tables if mix),
        verifiers=dict(sorted(tally.verifiers.items())),
    )
    licences: dict[str, list[str]] = {}
    for repo_id, licence in sorted(tally.licences, key=lambda pair: (pair[1] or "~", pair[0])):
        licences.setdefault(licence or "unknown", []).append(repo_id)
    sha256 = hashes(job.folder)
    card = render(
        "card.md",
        format=format,
        manifest=manifest,
        configs={
            name: tally.configs[name] for name in (*tables, *tally.configs) if name in tally.configs
        },
        sha256=sha256,
        licences=licences,
        sections=tally.sections,
    )
    (job.folder / "README.md").write_bytes(card.encode())
    sha256["README.md"] = hashlib.sha256(card.encode()).hexdigest()
    manifest = replace(manifest, sha256=dict(sorted(sha256.items())))
    (job.folder / MANIFEST).write_bytes(manifest.to_json())
    return manifest


def hashes(folder: Path) -> dict[str, str]:
    """A link's is that of the path that it holds."""
    found = {}
    for root, folders, files in os.walk(folder):
        for path in (Path(root, name) for name in (*folders, *files)):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink():
                found[name] = hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
            elif path.is_file() and name != MANIFEST:
                with path.open("rb") as file:
                    found[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return dict(sorted(found.items()))


def _sorted(reasons: Mapping[str, Counter[str]]) -> Reasons:
    return {table: dict(sorted((+own).items())) for table, own in sorted(reasons.items()) if +own}


def _why(format: Format, left_out: Reasons) -> str:
    lines = [
        f"\n  {count} of {table}: {reason}"
        for table, reasons in left_out.items()
        for reason, count in reasons.items()
    ]
    if format.tasks or "the rollouts" in left_out:
        return f"Left out:{''.join(lines)}" if lines else "The options choose none."
    return (
        "No stored rollout of a training task fits the options. `taskmill rollout` samples some, "
        "and `taskmill import` reads them."
    )
