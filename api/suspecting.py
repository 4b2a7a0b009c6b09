"""Reads stored rollouts' steps for attempts to cheat, and stores what it finds."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..verifiers.cheats.steps import suspect_steps
from ..warehouse.ids import digest
from ..warehouse.records import Finding, Step
from .context import Context

_ROLLOUTS_AT_ONCE = 2000


def inspect_steps(context: Context, rollout_ids: Sequence[str]) -> None:
    for at in range(0, len(rollout_ids), _ROLLOUTS_AT_ONCE):
        rows = context.fetch("episodes", rollout_ids=list(rollout_ids[at : at + _ROLLOUTS_AT_ONCE]))
        steps: dict[str, list[Step]] = {row["episode_id"]: [] for row in rows}
        for step in context.store.read(Step, episode_id=steps.keys()):
            steps[step.episode_id].append(step)
        context.store.append(f for row in rows for f in findings_in(row, steps[row["episode_id"]]))


def findings_in(row: dict[str, Any], steps: list[Step]) -> list[Finding]:
    findings = []
    steps.sort(key=lambda step: step.step)
    for found in suspect_steps(steps, library_names(row)):
        kind = "cheat" if found.sure else "undecided"
        evidence = {name: value for name, value in asdict(found).items() if name != "sure"}
        findings.append(
            Finding(
                finding_id=digest(row["rollout_id"], kind, found.step, found.shortcut),
                rollout_id=row["rollout_id"],
                task_id=row["task_id"],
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
