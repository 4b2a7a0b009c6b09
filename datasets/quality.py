"""The quality gate: Great Expectations suites over flat frames of the pool."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from ..warehouse.ids import digest
from ..warehouse.records import Check

SUBJECTS = ("tasks", "overlays", "rollouts")
_MAX_OFFENDERS = 1000


@dataclass(frozen=True)
class Rule:
    """`expectation` names a class of Great Expectations, and `options` are its arguments."""

    subject: str
    name: str
    expectation: str
    options: Mapping[str, Any] = field(default_factory=dict)
    severity: Literal["error", "warning"] = "error"


def _between(
    column: str, low: float | None, high: float | None = None
) -> tuple[str, dict[str, Any]]:
    return "ExpectColumnValuesToBeBetween", {"column": column, "min_value": low, "max_value": high}


def _among(column: str, *values: object, mostly: float = 1) -> tuple[str, dict[str, Any]]:
    options = {"column": column, "value_set": list(values), "mostly": mostly}
    return "ExpectColumnValuesToBeInSet", options


def _unique(column: str) -> tuple[str, dict[str, Any]]:
    return "ExpectColumnValuesToBeUnique", {"column": column}


RULES = (
    Rule("tasks", "The pool is not empty", "ExpectTableRowCountToBeBetween", {"min_value": 1}),
    Rule("tasks", "Task ids are unique", *_unique("id")),
    Rule("tasks", "No two tasks are near-duplicates", *_among("is_near_duplicate", False)),
    Rule("tasks", "Every task is in a split", *_among("has_split", True)),
    Rule(
        "tasks", "Statements have a readable length", *_between("statement_characters", 100, 12000)
    ),
    Rule("tasks", "Statements hold a reproduction", *_among("has_reproduction", True)),
    Rule("tasks", "Every task has a reference", *_between("reference_characters", 1)),
    Rule("tasks", "A test fails on every start tree", *_between("fail_to_pass", 1)),
    Rule("tasks", "No test is in both lists", *_between("tests_in_both_lists", 0, 0)),
    Rule("tasks", "Verifiers go beyond the reproduction", *_between("hidden_failing_cases", 1)),
    Rule("tasks", "Every task has its environment", *_among("environment_exists", True)),
    Rule("tasks", "No repository is over half", *_between("repository_share", 0, 0.5), "warning"),
    Rule("overlays", "Every overlay has its task", *_among("task_exists", True)),
    Rule("overlays", "Every overlay has a constraint", *_between("constraints", 1)),
    Rule("overlays", "Every overlay has a witness", *_among("had_witness", True)),
    Rule(
        "overlays",
        "Witnesses hold under the current verifiers",
        *_among("is_proved", True),
        "warning",
    ),
    Rule("rollouts", "Every rollout has its task", *_among("task_exists", True)),
    Rule(
        "rollouts",
        "98% of rollouts have a verdict",
        *_among("outcome", "pass", "fail", mostly=0.98),
    ),
    Rule("rollouts", "No cost is negative", *_between("cost_usd", 0)),
    Rule(
        "rollouts",
        "Every rollout has trainable tokens",
        *_between("trainable_tokens", 1),
        "warning",
    ),
)


def data_id(frames: Mapping[str, pd.DataFrame]) -> str:
    """Equal for the same rows under the same rules, whose result need not be worked out again."""
    return digest(repr(RULES), *(frames[subject].to_csv() for subject in SUBJECTS))


def run_checks(frames: Mapping[str, pd.DataFrame], sequence: int) -> list[Check]:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx  # takes seconds, so only when there is something new to check
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source, checks = context.data_sources.add_pandas("workspace"), []
    for subject in SUBJECTS:
        frame, rules = frames[subject], [rule for rule in RULES if rule.subject == subject]
        if frame.empty:  # only a rule about the table itself has anything to say
            rules = [rule for rule in rules if "column" not in rule.options]
        if not rules:
            continue
        expectations = [
            getattr(gx.expectations, rule.expectation)(**rule.options, meta={"name": rule.name})
            for rule in rules
        ]
        asset = source.add_dataframe_asset(subject).add_batch_definition_whole_dataframe(subject)
        batch = asset.get_batch({"dataframe": frame})
        suite = gx.ExpectationSuite(subject, expectations=expectations)
        results: list[Any] = batch.validate(suite, result_format="COMPLETE").results
        by_name = {result.expectation_config.meta["name"]: result for result in results}
        for rule in rules:
            result = by_name[rule.name]
            indexes = result.result.get("unexpected_index_list") or []
            checks.append(
                Check(
                    validation=sequence,
                    description=rule.name,
                    observed=f"{len(indexes)} of {len(frame)} rows are bad.",
                    bad_rows=len(indexes),
                    closed_gate=not result.success and rule.severity == "error",
                    name=rule.name,
                    subject=subject,
                    severity=rule.severity,
                    passed=bool(result.success),
                    rows=len(frame),
                    offenders=tuple(map(str, frame["id"].loc[indexes[:_MAX_OFFENDERS]])),
                )
            )
    return checks
