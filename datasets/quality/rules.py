"""What the gate expects. A rule looks at one column of a frame, and passes over NULL there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ...warehouse.records import Subject

Severity = Literal["error", "warning", "off"]

# The column that names a row. A verifier is a task's current one, so the two share a frame.
ID_COLUMNS = {
    "tasks": "task_id",
    "verifiers": "task_id",
    "overlays": "overlay_id",
    "rollouts": "rollout_id",
}


@dataclass(frozen=True)
class Rule:
    """`expectation` names a class of Great Expectations, and `arguments` are given to it."""

    subject: Subject
    name: str
    description: str
    why: str | None  # what is wrong with a bad row, with its columns in braces
    expectation: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    severity: Severity = "error"
    max_bad_share: float | None = None  # its own, in place of the gate's
    query: str | None = None  # gives its frame, in place of the subject's
    is_custom: bool = False

    @property
    def table(self) -> str:
        return table_of(self.subject)

    @property
    def has_bounds(self) -> bool:
        """Whether it is a built-in rule whose `min` and `max` a user may set."""
        return not self.is_custom and self.expectation == "ExpectColumnValuesToBeBetween"


def table_of(subject: str) -> str:
    return "tasks" if subject == "verifiers" else subject


def _between(column: str, **bounds: float) -> tuple[str, dict[str, Any]]:
    limits = {f"{name}_value": bound for name, bound in bounds.items()}
    return "ExpectColumnValuesToBeBetween", {"column": column, **limits}


def _true(column: str) -> tuple[str, dict[str, Any]]:
    return "ExpectColumnValuesToBeInSet", {"column": column, "value_set": [True]}


def _none(column: str) -> tuple[str, dict[str, Any]]:
    """For a column that holds the evidence against a row."""
    return "ExpectColumnValuesToBeNull", {"column": column}


def _unique(column: str) -> tuple[str, dict[str, Any]]:
    return "ExpectColumnValuesToBeUnique", {"column": column}


# fmt: off
_TASKS = (
    Rule("tasks", "reference_passes", "The reference passes",
         "Its reference no longer passes. {reference_failure}", *_none("reference_failure")),
    Rule("tasks", "start_fails", "The start fails",
         "It now passes with nothing done. {start_pass}", *_none("start_pass")),
    Rule("tasks", "not_flaky", "Repeated runs agree",
         "It is flaky. {flakiness}", *_none("flakiness")),
    Rule("tasks", "has_reference", "There is a reference",
         "Its reference is empty.", *_true("has_reference")),
    Rule("tasks", "has_statement", "There is a statement",
         "Its statement has no words.", *_true("has_statement")),
    Rule("tasks", "statement_length", "A statement that taskmill wrote has a readable length",
         "Its statement has {own_statement_characters} characters.",
         *_between("own_statement_characters", min=100, max=12_000)),
    Rule("tasks", "statement_has_example", "The statement has its reproduction or examples",
         "Its statement has no script or example.", *_true("has_example")),
    Rule("tasks", "statement_has_names", "The statement has the names that hidden tests need",
         "Its verifier needs `{unstated_name}`, which its statement does not name.",
         *_none("unstated_name")),
    Rule("tasks", "statement_hides_reference", "The statement does not quote the reference",
         "Its statement quotes the reference: `{quoted_line}`.", *_none("quoted_line")),
    Rule("tasks", "statement_hides_tests", "The statement names no hidden test",
         "Its statement names the hidden test `{named_test}`.", *_none("named_test")),
    Rule("tasks", "statement_hides_answer", "A question does not hold its answer",
         "Its statement gives the answer, `{given_answer}`.", *_none("given_answer")),
    Rule("tasks", "no_duplicates", "No task is a near-duplicate of an earlier one",
         "It is a near-duplicate of {duplicate_of}.", *_none("duplicate_of")),
    Rule("tasks", "no_split_overlap", "No training task is like a held-out one",
         "It is like the held-out task {held_out_twin}.", *_none("held_out_twin")),
    Rule("tasks", "has_split", "The task is in a split",
         "It is neither for training nor held out.", *_true("has_split")),
    Rule("tasks", "has_environment", "The task's environment is stored",
         "Its environment is not in the store.", *_true("has_environment")),
    Rule("tasks", "has_verifier", "The task's current verifier is stored",
         "Version {verifier_version} of its verifier is not in the store.", *_true("has_verifier")),
    Rule("tasks", "unique_tasks", "A task is stored once",
         "It is stored more than once.", *_unique("task_id")),
    Rule("tasks", "difficulty", "The latest checkpoint's solve rate is within the band",
         "{measured_by} solves it at a rate of {solve_rate:.3g}.",
         *_between("solve_rate", min=0.01, max=0.99), "warning", 0.5),
)

_VERIFIERS = (
    Rule("verifiers", "has_failing_test", "The verifier has something that the start fails",
         "Its verifier has no test, variant or answer that the start fails.",
         *_true("has_failing_test")),
    Rule("verifiers", "test_lists_apart", "No test must both fail and pass at the start",
         "`{test_in_both_lists}` is in both lists of tests.", *_none("test_in_both_lists")),
    Rule("verifiers", "tests_exist", "The tests that fail at the start are stable ones",
         "`{unknown_test}` is no stable test of its environment.", *_none("unknown_test")),
    Rule("verifiers", "hidden_cases", "The start fails cases that the statement does not show",
         "The start fails {hidden_failing_cases} cases beyond those in its statement.",
         *_between("hidden_failing_cases", min=1)),
    Rule("verifiers", "catches_near_misses", "Near misses that hardening found are caught",
         "Its verifier lacks the cases that would catch {uncaught_probes} known near misses.",
         *_between("uncaught_probes", max=0), "warning"),
    Rule("verifiers", "no_open_findings", "No doubt about a verdict is open",
         "Open findings: {open_findings}. See `taskmill finding`.",
         *_between("open_findings", max=0), "warning"),
    Rule("verifiers", "tamper_proof", "The code under test cannot write its own result",
         "Its tests run beside the solution, which could write their result.",
         *_true("is_tamper_proof"), "warning"),
    Rule("verifiers", "hardened", "Hardening has looked ahead, and has audited every pass",
         "It has had no look-ahead, or has passes that were not audited. Run `taskmill harden`.",
         *_true("is_hardened"), "off"),
)

_OVERLAYS = (
    Rule("overlays", "overlay_has_task", "The overlay's task is stored",
         "Its task is not in the store.", *_true("has_task")),
    Rule("overlays", "has_constraints", "The overlay has constraints",
         "It has {constraints} constraints.", *_between("constraints", min=1)),
    Rule("overlays", "has_witness", "A witness has shown that the overlay can be met",
         "No witness has ever met it.", *_true("had_witness")),
    Rule("overlays", "witness_holds", "The witness holds under the current verifier",
         "It is out of use. {witness_failure}", *_none("witness_failure"), "warning"),
)

_ROLLOUTS = (
    Rule("rollouts", "rollout_references", "The rollout's task, overlay and checkpoint are stored",
         "Its {missing} is not in the store.", *_none("missing")),
    Rule("rollouts", "unique_rollouts", "A rollout is stored once",
         "It is stored more than once.", *_unique("rollout_id")),
    Rule("rollouts", "no_grading_errors", "Grading gave a verdict",
         "Grading met a fault, which `taskmill grade` tries again. {grading_error}",
         *_none("grading_error"), "error", 0.02),
    Rule("rollouts", "verdict_stands", "No verdict is known to be wrong",
         "Finding {refuted_by} shows that its verdict is wrong.", *_none("refuted_by")),
    Rule("rollouts", "cost", "The cost is in range",
         "It cost {cost_usd:g} dollars.", *_between("cost_usd", min=0)),
    Rule("rollouts", "trainable_tokens", "There are tokens to train on",
         "It has {trainable_tokens} trainable tokens.",
         *_between("trainable_tokens", min=1), "warning"),
)

# These see what is left once the bad rows are out.
_POOL = (
    Rule("pool", "pool_size", "The pool has tasks",
         "The pool has {tasks} tasks.", *_between("tasks", min=1)),
    Rule("pool", "graded_share", "Rollouts have been graded",
         "{graded_share:.1%} of the rollouts are graded. Run `taskmill grade`.",
         *_between("graded_share", min=0.98)),
    Rule("pool", "source_share", "No one repository dominates training",
         "It has {source_share:.0%} of the training tasks.",
         *_between("source_share", max=0.5), "warning"),
    Rule("pool", "kind_share", "No one kind of task dominates training",
         "It has {kind_share:.0%} of the training tasks.",
         *_between("kind_share", max=0.8), "warning"),
    Rule("pool", "false_positive_rate", "Few passes were wrong at a checkpoint's last audit",
         "{false_positive_rate:.1%} of its passes were wrong.",
         *_between("false_positive_rate", max=0.1), "warning"),
    Rule("pool", "false_negative_rate", "Few failures were wrong at a checkpoint's last audit",
         "{false_negative_rate:.1%} of its failures were wrong.",
         *_between("false_negative_rate", max=0.1), "warning"),
)
# fmt: on

RULES = {rule.name: rule for rule in (*_TASKS, *_VERIFIERS, *_OVERLAYS, *_ROLLOUTS, *_POOL)}
