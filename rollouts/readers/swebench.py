"""SWE-bench's predictions, and the reports that its harness makes of them."""

from ...environments.pools.fields import Unreadable, texts
from ..episodes import Episode
from ..replies import dig
from .endings import patch_bytes
from .fields import Row, Source, flag, is_instance, string, task_name, word, wrong
from .trajectories import ReportedVerdict, Trajectory

_REPORT_MARKS = {"patch_is_None", "patch_exists", "patch_successfully_applied", "tests_status"}


def is_prediction(row: Row) -> bool:
    """SWE-smith may call a bug `model_patch`. To grade that as a fix would be a wrong reward."""
    if "model_patch" not in row:
        return False
    if "model_name_or_path" in row:
        return "patch" in row or not {"FAIL_TO_PASS", "strategy"} & row.keys()
    marks = {"FAIL_TO_PASS", "PASS_TO_PASS", "test_patch", "problem_statement", "strategy"}
    return not marks & row.keys()


def is_report(row: Row) -> bool:
    if _REPORT_MARKS & row.keys():
        return "resolved" in row
    is_named = "instance_id" in row or is_instance(getattr(row, "key", ""))
    is_task = bool({"FAIL_TO_PASS", "problem_statement", "patch"} & row.keys())
    return is_named and not is_task and isinstance(row.get("resolved"), bool)


def is_summary(row: Row) -> bool:
    return "resolved_ids" in row or "unresolved_ids" in row


def read_prediction(row: Row, source: Source) -> list[Trajectory]:
    if not (instance := _instance(row)):
        raise Unreadable("Its `instance_id` is missing or empty.")
    if "model_patch" not in row:
        raise Unreadable("Its `model_patch` is missing. Give null if nothing was submitted.")
    return [
        Trajectory(
            "predictions",
            instance,
            Episode(patch=patch_bytes(string(row, "model_patch"))),
            reported_success=flag(row.get("resolved")),
            name=word(row, "model_name_or_path"),
        )
    ]


def read_report(row: Row, source: Source) -> list[ReportedVerdict]:
    if (success := flag(row.get("resolved"))) is None:
        raise wrong("resolved", row.get("resolved"), "true or false")
    if flag(row.get("infra_failure")):
        return []
    lists = (dig(row, f"tests_status.{name}.failure") for name in ("FAIL_TO_PASS", "PASS_TO_PASS"))
    failed = [t for tests in lists if isinstance(tests, list) for t in tests if isinstance(t, str)]
    return [ReportedVerdict(_instance(row) or source.instance, success, tuple(failed))]


def read_summary(row: Row, source: Source) -> list[ReportedVerdict]:
    """`error_ids` have no verdict: a patch that did not apply is there with images that broke."""
    resolved = dict.fromkeys(texts(row, "resolved_ids"))
    failed = dict.fromkeys(texts(row, "unresolved_ids") + texts(row, "empty_patch_ids"))
    if both := sorted(resolved.keys() & failed.keys()):
        raise Unreadable(f"It has {both[0][:80]!r} as both resolved and unresolved.")
    void = set(texts(row, "infra_failure_ids"))
    names = (name for name in resolved | failed if name.strip() and name not in void)
    return [ReportedVerdict(name.strip(), name in resolved) for name in names]


def _instance(row: Row) -> str | None:
    return task_name(row, "instance_id") or getattr(row, "key", "").strip() or None
