"""Refreshes and schedules as a person would like to read them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import quality_summaries
from .hardening_summaries import hardening
from .summaries import authorship, export, labelled, near, program, shortfall
from .wording import counts

if TYPE_CHECKING:
    from ..flows.schedule import Scheduled
    from ..flows.summary import Summary

_QUERY = "select effort, avg(success::int) as solved from graded_rollouts group by all"


def refresh(summary: Summary, option: str) -> str:
    totals, rows = summary.totals, {}
    if result := summary.added:
        rows["Sources"] = f"{len(result.built)} built, {len(result.unchanged)} unchanged" + "".join(
            f"\nSkipped {name}" for name in result.failed
        )
    if grown := summary.growth:
        rejected = {name: count for name, count in summary.funnel.items() if name != "admitted"}
        rows["Funnel"] = (
            f"{sum(summary.funnel.values())} candidates, {summary.funnel['admitted']} admitted\n"
            f"Rejected: {counts(rejected)}"
        )
        seeded = (
            f"{summary.seeded} seeded, "
            if grown.before < (summary.seeded or 0) < grown.after
            else ""
        )
        rows["Pool"] = (
            f"{grown.before} tasks before, {seeded}{grown.after} now "
            f"(environments: {totals['environments']}, repositories: {totals['repositories']})"
            f"{shortfall(grown)}"
        )
        rows["Pool"] += "".join(f"\nNo tasks from {name}" for name in summary.ungrown)
        if grown.written:
            rows["Model"] = "\n".join(authorship(grown.written))
    if summary.new_overlays is not None:
        rows["Overlays"] = f"{totals['overlays']} ({summary.new_overlays} new)"
    if summary.new_rollouts is not None:
        rows["Rollouts"] = (
            f"{totals['rollouts']} ({summary.new_rollouts} new); "
            f"{totals['mixed_groups']} of {totals['groups']} groups have mixed outcomes"
        )
        rows["Rollouts"] += "".join(f"\n{n}: {why}" for n, why in summary.unsampled.items())
        rows["Solved"] = _solve_rates(summary.solve_rates)
    if summary.hardening:
        rows["Findings"] = hardening(summary.hardening)
    if summary.rechecked and summary.rechecked.checked:
        rows["Drift"] = quality_summaries.rechecked(summary.rechecked)
    if summary.gate:
        rows["Quality"] = quality_summaries.gate(summary.gate)
    if use := summary.cluster:
        rows["Cluster"] = "\n".join(
            f"{name}: {sum(node.batches.values())} batches, {node.desks} desks, "
            f"{node.fetches} environments fetched"
            for name, node in sorted(use.nodes.items())
        )
        rows["Cluster"] += f"\nThis machine: {sum(use.on_driver.values())} batches"
        rows["Cluster"] += f"\nLost, and done again: {use.lost}" * bool(use.lost)
    if summary.report:
        rows["Report"] = near(summary.report)
    if summary.export:
        rows["Export"] = export(summary.export)
        rows["Export"] += "\nThere a task counts once for each effort level and overlay."
    elif summary.unexported:
        rows["Export"] = summary.unexported
    if summary.unfinished:
        rows["Faults"] = "\n".join(f"{name}: {why}" for name, why in summary.unfinished.items())
    if summary.url:
        rows["Prefect"] = summary.url
    rows["Seconds"] = ", ".join(f"{name} {value:.0f}" for name, value in summary.seconds.items())
    lines = [
        labelled(f"{label if number == 0 else '':10}", line)
        for label, text in rows.items()
        for number, line in enumerate(text.split("\n"))
    ]
    return "\n".join(["", *lines, "", f'Try: {program()} sql{option} "{_QUERY}"'])


def _solve_rates(rows: list[dict[str, Any]]) -> str:
    by_checkpoint: dict[str, list[str]] = {}
    for row in rows:
        name = row["checkpoint"] + ("" if row["is_language_model"] else " (not a language model)")
        rate = "unknown" if row["solve_rate"] is None else f"{row['solve_rate']:.0%}"
        errors = f" ({row['errors']} errors)" * bool(row["errors"])
        by_checkpoint.setdefault(name, []).append(
            f"{row['effort'] or 'unknown effort'} {rate}{errors}"
        )
    return (
        "\n".join(f"{name}: {', '.join(rates)}" for name, rates in by_checkpoint.items()) or "none"
    )


def scheduled(result: Scheduled) -> str:
    whole, stage, *_ = result.deployments
    lines = [
        f"Prefect     {result.ui_url}" + f" (its API: {result.api_url})" * result.own_server,
        f"Deployment  {whole}, and one for each stage, such as {stage.partition('/')[2]}",
        f"Next run    {result.next_run:%a %F %H:%M:%S} {result.timezone}",
    ]
    if result.work_pool:
        return "\n".join([*lines, f"A worker of the pool {result.work_pool} will run them."])
    return "\n".join([*lines, "Refreshes run for as long as this command does. Ctrl-C stops it."])


def ended_run(row: dict[str, Any]) -> str:
    text = f"{row['name']}: {row['state'].replace('_', ' ')}"
    if row["pool"] is not None:
        text += (
            f" in {row['seconds']:.0f} s. New: {row['new_tasks']} tasks, {row['new_rollouts']} "
            f"rollouts, {row['new_verifiers']} verifier versions. Pool: {row['pool']}"
        )
    return "\n  ".join([f"{text}.", *row["problems"]])
