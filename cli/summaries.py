"""Results as a person would like to read them."""

from __future__ import annotations

import shlex
import shutil
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .wording import counts, some

if TYPE_CHECKING:
    from ..api.adding import Added
    from ..api.authoring import Authorship
    from ..api.diagnosing import Diagnosis
    from ..api.exporting import Export
    from ..api.grading_one import Graded
    from ..api.growing import Growth
    from ..api.importing import Importing
    from ..api.inspecting import Checkout
    from ..api.pruning import Pruned
    from ..warehouse.records import BadRow

_SHOWN_ROWS = 20


def near(path: Path) -> str:
    """Relative to the current folder where it lies below it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def diagnosis(result: Diagnosis) -> str:
    return "\n".join(labelled(f"{c.subject:11}{c.state:9}", c.detail) for c in result.checks)


def pruned(result: Pruned) -> str:
    totals = (
        f"Images removed: {len(result.removed)}. Images kept: {len(result.kept)}. "
        f"Stopped containers removed: {result.containers}."
    )
    return "\n".join([*(f"Removed {name}" for name in result.removed), totals])


def labelled(label: str, text: str) -> str:
    return textwrap.fill(
        text,
        100,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )


def added(result: Added) -> str:
    lines = [f"Built {name}" for name in result.built]
    lines += [f"Unchanged: {name}" for name in result.unchanged]
    return "\n".join(lines + [f"Failed: {name}" for name in result.failed])


def growth(result: Growth) -> str:
    lines = [f"Built {name}" for name in result.new_sources]
    held_out = f", of which {result.held_out} are held out" * bool(result.held_out)
    lines.append(f"The pool went from {result.before} to {result.after} tasks{held_out}.")
    lines.append(labelled("Rejected: ", f"{counts(result.rejected)}."))
    lines += [labelled("", line) for line in authorship(result.written)]
    return "\n".join([*lines, *_shapes(result.shapes)]) + shortfall(result)


def authorship(written: Authorship | None) -> list[str]:
    if written is None:
        return []
    lines = []
    for name, tally in (("Faults", written.faults), ("Statements", written.statements)):
        lines.append(
            f"{name} by {written.checkpoint}: {tally.asked} asked for, {tally.admitted} admitted. "
            f"Rejected: {counts(tally.rejected)}."
        )
        if tally.given_up:
            lines.append(
                f"No more were asked for after {tally.misses} rejections in a row. The writings "
                "view has the replies. A stronger model may do better."
            )
    spent = "unknown" if written.spent_usd is None else f"${written.spent_usd:.4g}"
    reused = f" Replies that were stored already: {written.reused}." * bool(written.reused)
    lines.append(f"Spent: {spent}.{reused}")
    lines += [f"Failed requests ({count}): {why}" for why, count in written.errors.items()][:3]
    return lines + [f"Growth stopped. {written.stopped}"] * bool(written.stopped)


def _shapes(rows: list[dict[str, Any]]) -> list[str]:
    """With the sizes of their references: the median of lines, and the means of the others."""
    lines = [f"{'kind':13}{'shape':18}{'tasks':>6}{'lines':>7}{'functions':>11}{'files':>7}"]
    for row in rows:
        sizes = (("median_lines", 7, 0), ("mean_functions", 11, 1), ("mean_files", 7, 1))
        cells = (f"{'-' if row[n] is None else f'{row[n]:.{d}f}':>{w}}" for n, w, d in sizes)
        lines.append(f"{row['kind']:13}{row['shape']:18}{row['tasks']:6}{''.join(cells)}")
    return lines if rows else []


def shortfall(result: Growth) -> str:
    if result.reached:
        return ""
    lines = [f"That is {result.target - result.after} short of {result.target}. What would help:"]
    return "".join(f"\n{line}" for line in lines + [f"- {advice}" for advice in result.advice])


def imported(result: Importing) -> str:
    lines = [
        f"Admitted: {result.admitted}. Unverified: {result.unverified}. "
        f"Quarantined: {result.quarantined}. Known already: {result.known}. "
        f"Bad rows: {len(result.bad_rows)}."
    ]
    reasons = [f"{name}: {why}" for name, why in result.reasons.items()]
    lines += [*_first(reasons, "tasks view's status_reason"), *bad_rows(result.bad_rows)]
    if result.joined:
        lines.append(f"Rollouts that were waiting for these tasks: {result.joined}.")
    if result.rollout_files:
        lines.append(f"Files of rollouts, which need --checkpoint: {some(result.rollout_files)}")
    if result.passed_over:
        lines.append(f"Files that hold no tasks: {some(result.passed_over)}")
    return "\n".join(lines)


def bad_rows(rows: list[BadRow]) -> list[str]:
    return _first([f"{row.file}, {row.place}: {row.reason}" for row in rows], "bad_rows view")


def _first(entries: list[str], place: str) -> list[str]:
    more = len(entries) - _SHOWN_ROWS
    return entries[:_SHOWN_ROWS] + [f"The {place} has {more} more."] * (more > 0)


def export(result: Export) -> str:
    levels = ", ".join(result.uncalibrated)
    caveat = f" Lambda is uncalibrated ({levels})." * bool(levels)
    return f"{near(result.folder)}: {counts(dict(result.rows))}.{caveat}"


def graded(result: Graded) -> str:
    grade = result.grade
    lines = [f"{grade.outcome} (verifier version {result.verifier_version}): {grade.reason}"]
    lines += [f"  not passed: {test_id}" for test_id in grade.failed_tests[:10]]
    lines += [f"  also: {cheat.describe()}" for cheat in grade.cheats[1:10]]
    if grade.ignored_paths:
        lines.append(f"Left out of grading: {some(grade.ignored_paths)}")
    lines += [f"cheat (step {s.step}): {s.why} `{s.code}`" for s in result.cheating_steps]
    lines += [f"{found.outcome} ({found.kind}): {found.reason}" for found in result.constraints]
    if result.constraints or result.cheating_steps:
        lines.append(f"Success: { {True: 'yes', False: 'no', None: 'not known'}[result.success] }.")
    return "\n".join(lines)


def checkout(result: Checkout, option: str) -> str:
    overlay = f" --overlay {result.overlay_id}" if result.overlay_id else ""
    grade = f"{program()} grade{option} {result.task_id}{overlay}"
    parts = {
        "Add to the system prompt:": result.system,
        "The user's prompt:" * bool(result.system): result.prompt,
        "From the user, after the agent's first reply:": result.later_message,
    }
    lines = [f"{name}\n\n{text}\n\n{'=' * 60}".lstrip() for name, text in parts.items() if text]
    budget, folder = result.budget, result.folder and shlex.quote(near(result.folder))
    lines.append(f"At {budget.effort} effort: {budget.turns} replies and {budget.tokens} tokens.")
    if result.test_command:
        lines.append(f"Run the tests:\n  (cd {folder} && {result.test_command})")
    if result.image:
        lines.append(f"Work in its image:\n  docker run -it --network none {result.image} bash")
        inside = {"Run the tests": result.image_test_command}
        inside["Print your change"] = result.image_diff_command
        lines += [f"{name} there:\n  {command}" for name, command in inside.items() if command]
    elif not result.test_command:
        lines.append("It needs its services or its own image to run. Check it out with --image.")
    if result.submission == "answer":
        return "\n".join([*lines, f"Grade your answer:\n  {grade} --answer VALUE"])
    if folder and result.commit:
        diff = f"git -C {folder} diff --cached --binary {result.commit[:12]}"
        lines.append(f"Grade your change:\n  git -C {folder} add -A && {diff} | {grade} --patch -")
    if result.needs_trajectory:
        lines.append(
            f"The overlay is also about the episode, so it needs:\n  {grade} --trajectory FILE"
        )
    if result.submission == "script":
        lines.append(f"Grade commands that are run in the image:\n  {grade} --script FILE")
    return "\n".join(lines)


def program() -> str:
    """How to call taskmill from here, since `make run` does not put it on PATH."""
    return (
        "taskmill" if shutil.which("taskmill") else shlex.quote(near(Path(sys.argv[0]).absolute()))
    )
