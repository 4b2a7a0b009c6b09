"""The flywheel's results and a verifier's lineage, as a person would like to read them."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

from .wording import counts, record

if TYPE_CHECKING:
    from ..api.hardening import Hardening, RoundResult
    from ..api.reviewing import Overruled

_SHOWN_ERRORS = 5


def hardening(result: Hardening) -> str:
    lines = [_round(each) for each in result.rounds]
    if not (lines or result.waiting or result.unisolated):
        lines.append("Nothing was waiting for an audit.")
    remarks = {
        "Undecided findings that the judge ranked (model-labelled): {}.": result.ranked,
        "Tasks left for the next `harden`, since a budget was spent: {}.": result.waiting,
        "Tasks with no rollouts, left for `taskmill harden`: {}.": result.unsampled,
        "Tasks left out for want of an isolated sandbox: {}.": result.unisolated,
        "Rollouts that could not be graded: {}. The verdicts view says why.": result.ungraded,
        "Tasks that met a fault, and are tried again next time: {}.": len(result.errors),
    }
    lines += [text.format(count) for text, count in remarks.items() if count]
    lines += [f"{task}: {why}" for task, why in result.errors.items()][:_SHOWN_ERRORS]
    return "\n".join(lines + [f"{name}: {why}" for name, why in result.unanswered.items()])


def _round(result: RoundResult) -> str:
    figures = {
        "Rollouts sampled": result.sampled or None,
        "Tasks probed": result.looked_ahead or None,
        "Rollouts audited": result.audited,
        "False positives": result.false_positives if result.audited else None,
        "False negatives": result.false_negatives if result.audited else None,
        "Undecided": result.undecided or None,
        "New verifier versions": result.new_versions,
        "Quarantined": result.quarantined or None,
        "Regraded": result.regraded or None,
    }
    told = (f"{name}: {count}." for name, count in figures.items() if count is not None)
    return f"Round {result.round}. {' '.join(told)}"


def overruled(result: Overruled) -> str:
    lines = [f"Finding {result.finding_id} is {result.decision}."] * bool(result.decision)
    if result.verifier_version:
        lines.append(
            f"Task {result.task_id} has verifier version {result.verifier_version}: {result.reason}"
        )
    return "\n".join(lines + [f"New verdicts: {counts(result.verdicts)}."] * bool(result.verdicts))


def verifier(fields: dict[str, Any]) -> str:
    lines = [record({name: value for name, value in fields.items() if name != "lineage"})]
    for version in fields["lineage"]:
        origin = f"round {version['round']}" if version["round"] else "a user's review"
        origin = f", from {version['parent_version']} by {origin}" * bool(version["parent_version"])
        lines.append(f"\nVersion {version['verifier_version']}{origin}: {version['reason']}")
        lines += [textwrap.indent(_change(change), "  ") for change in version["changes"]]
    return "\n".join(lines)


def _change(change: dict[str, Any]) -> str:
    rollout, probe = change["rollout_id"], change["probe"]
    details = [textwrap.indent(change["code"], "  ")] if change["code"] else []
    if change["reference"]:
        details.append(f"The reference {change['reference']}.")
    if probe:
        origin = f"rollout {rollout}" if rollout else "the reference"
        details.append(f"A near miss of {origin} {change['other']}. {probe}.")
    elif change["action"] in ("add_case", "remove_case") and rollout:
        details.append(f"Rollout {rollout} {change['other']}.")
    else:
        details += [f"A rewrite of it {change['other']}."] if change["other"] else []
        details += [f"It concerns rollout {rollout}."] if rollout else []
    if change["proposed_by"]:
        details.append(f"The input is model-written, by {change['proposed_by']}.")
    head = f"\n{change['action'].replace('_', ' ')} {change['subject']}. {change['why']}"
    return "\n".join([head, *(textwrap.indent(text, "  ") for text in details)])
