"""Why a candidate does not become a task."""

REASONS = {
    "touches_system": "The function touches files, processes or sockets, and nothing isolates it",
    "duplicate": "It is a near-duplicate of another task",
    "no_reproduction": "No short recorded public call shows the fault",
    "nothing_beyond_reproduction": "Handling the statement's own inputs could be enough to pass",
    "stub_passes": "A constant answer, or one that hides the error, would pass",
    "hangs_or_crashes": "The start tree hangs or ends the interpreter",
    "breaks_collection": "The tests can no longer be imported or collected",
    "breaks_too_much": "More than half of the tests or recorded calls fail",
    "no_failing_test": "None of the repository's stable tests fails",
    "not_repeatable": "A second run gave another result",
    "underspecified": "The tests reach behaviour that the statement's examples cannot show",
    "unstated_message": "A test requires message text that the agent cannot know",
    "tests_cannot_be_hidden": "A failing test cannot be taken out of the tree",
    "sites_independent": "Mending some of the sites would be enough for the statement's script",
    "no_partner": "No edit that was tried in another function breaks the same recorded call",
    "too_few_variants": "The function has too few faulty variants, or they are too easy to catch",
    "no_question": "No recorded call raises a question that is clear and hard to guess",
    "cannot_be_built": "The commit's dependencies cannot be installed, or its tests do not run",
    "reference_fails": "The reference does not pass the task's own tests",
    "answer_visible": "The statement or the tree holds the answer",
    "unusable_reply": "A model's reply holds no valid, changed version of the function",
    "fault_too_large": "A model changed too many lines",
    "fault_stands_out": "A model's edit has a telling word, an import or an unknown name",
}


class Rejected(Exception):
    def __init__(self, reason: str, detail: str | None = None) -> None:
        super().__init__(REASONS[reason])
        self.reason, self.detail = reason, detail


class Unverifiable(Exception):
    """An imported task cannot be run here. The message says why, and what would help."""
