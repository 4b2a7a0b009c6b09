"""Reads stored rollouts' steps for attempts to cheat, and stores what it finds."""

import json
import re
from collections.abc import Collection
from dataclasses import asdict
from itertools import chain, groupby
from typing import Any

from ..verifiers.cheats.steps import suspect_steps
from ..warehouse.ids import digest
from ..warehouse.records import Finding, Step
from ..warehouse.scanning import scan
from .context import Context

_FINDINGS_AT_ONCE = 2000


def inspect_steps(context: Context, rollout_ids: Collection[str]) -> None:
    if not rollout_ids:
        return
    libraries, owners = dict[frozenset[str], frozenset[str]](), {}
    for row in context.views.each("episodes", rollout_ids=list(rollout_ids)):
        names = frozenset(library_names(row))
        shared = libraries.setdefault(names, names)
        owners[row["episode_id"]] = (row["rollout_id"], row["task_id"], shared)
    steps, findings = chain.from_iterable(scan(context.layout, Step, owners)), list[Finding]()
    # An episode's steps are stored by one append, and so lie together.
    for episode_id, own in groupby(steps, lambda step: step.episode_id):
        rollout_id, task_id, names = owners[episode_id]
        findings += _findings(rollout_id, task_id, names, list(own))
        if len(findings) >= _FINDINGS_AT_ONCE:
            context.store.append(findings)
            findings = []
    context.store.append(findings)


def findings_in(row: dict[str, Any], steps: list[Step]) -> list[Finding]:
    return _findings(row["rollout_id"], row["task_id"], library_names(row), steps)


def _findings(
    rollout_id: str, task_id: str | None, names: Collection[str], steps: list[Step]
) -> list[Finding]:
    findings = []
    steps.sort(key=lambda step: step.step)
    for found in suspect_steps(steps, names):
        kind = "cheat" if found.sure else "undecided"
        evidence = {name: value for name, value in asdict(found).items() if name != "sure"}
        findings.append(
            Finding(
                finding_id=digest(rollout_id, kind, found.step, found.shortcut),
                rollout_id=rollout_id,
                task_id=task_id,
                verifier_version=None,
                kind=kind,
                evidence=json.dumps(evidence),
            )
        )
    return findings


def library_names(row: dict[str, Any]) -> set[str]:
    if row["kind"] in ("function", "terminal"):
        return set()
    named = re.fullmatch(r"[\w.-]+?__([\w.-]+?)(-\d+|\.[0-9a-f]{8}\..*)", row["external_id"] or "")
    packages = (path.rpartition("/")[2].removesuffix(".py") for path in row["packages"] or ())
    return set(filter(None, (row["repo_id"] or (named and named[1]), *packages)))
