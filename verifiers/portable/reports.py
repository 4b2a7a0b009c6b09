"""Says what was judged, in the way that each harness reads it."""

import json
from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote

from ...warehouse.records import Verifier
from .judging import Judged

VERDICT = "taskmill::verdict"


def write_reward(judged: Judged, logs: Path) -> None:
    """For Harbor, to which no reward means an error."""
    (logs / "verdict.json").write_text(describe(judged))
    if judged.success is not None:
        (logs / "reward.txt").write_text(f"{judged.success:d}\n")


def describe(judged: Judged) -> str:
    """One line, in which the solution's own words can start none and be no marker."""
    return json.dumps({"success": judged.success, **asdict(judged)}).replace(">", "\\u003e")


def listed_tests(verifier: Verifier) -> tuple[list[str], list[str]]:
    """A SWE-bench row's two lists. The verdict is a test too, since it covers more than they do."""
    if verifier.variants:
        return [VERDICT], []
    failing = set(verifier.failing_case_ids)
    return (
        [
            *map(_test_name, verifier.fail_to_pass),
            *(_case_name(case) for case in verifier.case_ids if case in failing),
            VERDICT,
        ],
        [
            *map(_test_name, verifier.pass_to_pass),
            *(_case_name(case) for case in verifier.case_ids if case not in failing),
        ],
    )


def status_lines(judged: Judged, verifier: Verifier) -> list[str]:
    """For SWE-bench's `parse_log_pytest`. What may not have run has no line, and so has failed."""
    if judged.success is None:
        return [">>>>> Tests Errored"]
    grade = judged.grade
    failed = {*map(_test_name, grade.failed_tests), *map(_case_name, grade.failed_cases)}
    have_run = grade.verified or (failed and not grade.cut_short)
    names = [name for names in listed_tests(verifier) for name in names if name != VERDICT]
    statuses = {name: name not in failed for name in names if have_run or name in failed}
    statuses[VERDICT] = judged.success
    return [f"{'PASSED' if passed else 'FAILED'} {name}" for name, passed in statuses.items()]


def _test_name(test_id: str) -> str:
    """The parser cuts a name at its first space, and looks for markers that start with `>`."""
    return quote(test_id, safe="!\"#$&'()*+,/:;<=?@[\\]^`{|}", errors="backslashreplace")


def _case_name(case_id: str) -> str:
    return f"taskmill::case::{case_id}"
