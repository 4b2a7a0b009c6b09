"""Checkpoints, samplings, imported rollouts and comparisons, as a person would read them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .summaries import bad_rows, imported
from .wording import counts, some

if TYPE_CHECKING:
    from ..api.comparing import Comparison, Measure
    from ..api.importing_rollouts import RolloutImport
    from ..api.sampling import Sampling
    from ..datasets.intervals import Estimate


def checkpoints(rows: list[dict[str, Any]]) -> str:
    return "\n".join(map(_checkpoint, rows)) or "None yet. `taskmill checkpoint add` makes one."


def _checkpoint(row: dict[str, Any]) -> str:
    state = "live" if row["live"] else "not live"
    facts = [state if row["is_language_model"] else "built in, not a language model"]
    facts += [f"{name} {row[name]}" for name in ("run", "step", "parent") if row[name] is not None]
    lines = [f"{row['checkpoint']}: {', '.join(facts)}. Rollouts: {row['rollouts']}."]
    if row["endpoint"]:
        key = f", with the key in {row['key_variable']}" * bool(row["key_variable"])
        lines.append(f"  {row['model']} at {row['endpoint']}{key}")
    prices = {n: row[f"usd_per_million_{n}_tokens"] for n in ("prompt", "cached", "output")}
    if known := [f"${price:g} {name}" for name, price in prices.items() if price is not None]:
        lines.append(f"  A million tokens: {', '.join(known)}")
    elif row["endpoint"]:
        lines.append("  No prices, so its costs and rewards are unknown. A price may be 0.")
    for effort in row["efforts"]:
        reasoning = f", reasoning {effort['reasoning']}" * bool(effort["reasoning"])
        lines.append(
            f"  {effort['name']}: {effort['turns']} turns, {effort['tokens']} tokens, "
            f"{effort['reply_tokens']} in a reply{reasoning}"
        )
    return "\n".join(lines)


def sampling(result: Sampling) -> str:
    of = f" of {result.wanted}" * (result.new != result.wanted)
    spent = f" Spent: ${result.spent_usd:.4g}." if result.spent_usd else ""
    lines = [f"New rollouts: {result.new}{of}. New verdicts: {counts(result.verdicts)}.{spent}"]
    lines += [f"Errors ({count}): {reason}" for reason, count in list(result.errors.items())[:5]]
    if result.new != result.wanted:
        lines.append(f"{result.stopped or ''} The same command samples the rest.".lstrip())
    return "\n".join(lines)


def rollout_import(result: RolloutImport) -> str:
    lines = [f"Tasks. {imported(result.tasks)}"] if result.tasks else []
    lines.append(
        f"New rollouts of {result.checkpoint}: {result.new}. Known already: {result.known}. "
        f"New reported verdicts: {result.reports}. Bad rows: {len(result.bad_rows)}."
    )
    lines.append(f"New verdicts: {counts(result.verdicts)}.")
    lines += [f"Not graded ({count}): {reason}" for reason, count in result.waiting.items()]
    if result.cheats:
        lines.append(f"Attempts to cheat: {result.cheats}. The findings view has the evidence.")
    lines += bad_rows(result.bad_rows)
    if result.passed_over:
        lines.append(f"Files that hold no rollouts: {some(result.passed_over)}")
    return "\n".join(lines)


def comparison(result: Comparison) -> str:
    a, b = result.a, result.b
    efforts = (
        f"Efforts: {', '.join(result.efforts)}."
        if result.efforts
        else ("They share no effort level, so each has all its own.")
    )
    table = [["", "tasks", a, b, "difference"], *map(_measure, result.measures)]
    widths = [max(len(row[column]) for row in table) for column in range(5)]
    lines = [
        f"Shared tasks: {result.tasks}, with {result.rollouts[0]} and {result.rollouts[1]} "
        f"rollouts. {efforts}",
        *["The verdicts are other tools'."] * result.reported,
        *(f"{n} is not a language model; its cost is nominal." for n in result.not_language_models),
        "",
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table),
        "",
        "Means over tasks, with 95% intervals. The difference is the second less the first.",
    ]
    for name, tasks in ((a, result.only_a_solves), (b, result.only_b_solves)):
        lines += [f"Only {name} solves {len(tasks)}: {some(tasks)}"] * bool(tasks)
    return "\n".join(lines)


def _measure(measure: Measure) -> list[str]:
    def number(value: float, sign: str) -> str:
        if measure.is_rate:
            return f"{value:{sign}.0%}"
        return f"{value:{sign}.0f}" if abs(value) >= 100 else f"{value:{sign}.3g}"

    def cell(found: Estimate, sign: str = "") -> str:
        ends = [number(end, sign) for end in (found.low, found.high) if end is not None]
        return number(found.value, sign) + f" ({' to '.join(ends)})" * bool(ends)

    cells = [cell(measure.a), cell(measure.b), cell(measure.difference, "+")]
    return [measure.name, str(measure.tasks), *cells]
