import pytest
import trajectories as made
from trajectories import INSTANCE, PATCH

from taskmill.rollouts.readers import ReportedVerdict

DIFF = PATCH.encode()


@pytest.mark.parametrize("patch", [PATCH, PATCH.replace("1\n+a = 2\n", "1\r\n+++ é\r\n")])
def test_only_a_terminals_carriage_returns_are_taken_off(one, patch):
    for saved in (patch, patch.replace("\n", "\r\n")):
        assert one(made.prediction(patch=saved)).episode.patch == patch.encode()


def test_predictions_read_alike_as_lines_an_array_or_by_id(read):
    rows = [made.prediction("a", PATCH), made.prediction("b", None), made.prediction("c", "\n")]
    by_id = {row["instance_id"]: {"model_patch": row["model_patch"]} for row in rows}
    for found in (read(*rows), read(rows), read(by_id)):
        patches = {run.external_id: run.episode.patch for run in found.trajectories}
        assert patches == {"a": DIFF, "b": b"", "c": b""}


def test_a_bad_row_is_named_and_spoils_no_other(read):
    rows = [{"instance_id": "a"}, '{"instance_id": "b', made.prediction(patch=[]), "7"]
    found = read(*rows, made.prediction(None), made.prediction(patch="\ud800"), made.prediction())
    assert [run.external_id for run in found.trajectories] == [INSTANCE]
    causes = ["`model_patch` is missing", "JSON", "is a list", "not a rollout", "_id`", "surrogate"]
    for number, (bad, cause) in enumerate(zip(found.bad_rows, causes, strict=True), 1):
        assert bad.place == f"line {number}"
        assert cause in bad.reason


def test_a_bad_prediction_by_id_spoils_no_other(read):
    found = read({"acme__tally-1": None, INSTANCE: {"model_patch": PATCH}})
    assert [run.external_id for run in found.trajectories] == [INSTANCE]
    assert [bad.place for bad in found.bad_rows] == ["line 1, acme__tally-1"]


def test_a_report_takes_its_id_from_its_key_or_its_folder(read):
    failure = [ReportedVerdict(INSTANCE, False, ("test_a",))]
    assert read({INSTANCE: made.report()}).verdicts == failure
    assert read(made.report(), name=f"{INSTANCE}/report.json").verdicts == failure
    assert read(made.report(True), name="logs/report.json").verdicts == [
        ReportedVerdict(None, True)
    ]
    assert read(made.report(infra_failure=True)).verdicts == []
    assert "`resolved`" in read(made.report("maybe")).bad_rows[0].reason


def test_a_summary_gives_no_verdict_for_a_fault(read):
    summary = {
        "resolved_ids": ["a"],
        "unresolved_ids": ["b", "c"],
        "infra_failure_ids": ["c"],
        "error_ids": ["d"],
        "empty_patch_ids": ["e"],
    }
    verdicts = {verdict.external_id: verdict.success for verdict in read(summary).verdicts}
    assert verdicts == {"a": True, "b": False, "e": False}
    assert "both" in read(summary | {"resolved_ids": ["b"]}).bad_rows[0].reason


def test_an_empty_sample_is_an_attempt_and_a_null_one_is_not(read):
    found = read(
        {"task_id": "H/0", "completion": "", "passed": False, "prompt": "def", "entry_point": "f"},
        {"task_id": 2, "solution": "x = 1\r\n", "completion": "y"},
        {"task_id": "H/1", "solution": "", "completion": "y", "passed": True},
        {"task_id": "H/2", "completion": None},
    )
    assert [
        (r.external_id, r.solution, r.completion, r.reported_success) for r in found.trajectories
    ] == [
        ("H/0", None, "", False),
        ("2", "x = 1\r\n", None, None),
        ("H/1", None, "y", True),
    ]
    assert [bad.place for bad in found.bad_rows] == ["line 4"]


@pytest.mark.parametrize("more", [{}, {"date": "today"}])
def test_nothing_but_the_solutions_is_taken_from_evalplus_results(read, more):
    key = {"base_status": "pass", "passed": True, "plus_fail_tests": [["hidden"]]}
    results = [{"task_id": "Mbpp/2", "solution": "x = 1", **key}, key, ["hidden"]]
    found = read({**more, "eval": {"Mbpp/2": results}})
    [run] = found.trajectories
    assert (run.external_id, run.solution, run.reported_success) == ("Mbpp/2", "x = 1", None)
    assert [bad.place[-8:] for bad in found.bad_rows] == ["result 2", "result 3"]
    assert "hidden" not in repr(found)
