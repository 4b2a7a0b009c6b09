"""The audit of accepted rollouts: which differences count, and which change nothing."""

from dataclasses import replace

import pytest
from helpers import NUMBERS, copy_of, patch_with, problem_of, rows, solved
from planting import (
    BAND,
    RIGHT_BAND,
    STRICT_BAND,
    WRONG_BAND,
    findings,
    function_task,
    import_tasks,
    outcomes,
    plant,
    task,
)
from reports import words_of

from taskmill.environments.cases import failures, make_case
from taskmill.environments.git import make_patch
from taskmill.environments.testing import GRADING
from taskmill.environments.trees import edited
from taskmill.environments.workers import Worker
from taskmill.verifiers.flywheel.places import places_of

STOCK = "src/tally/stock.py"
TASKS = [
    BAND,
    function_task(
        "size",
        "return abs(x)",
        "assert f(3) == 3\nassert f(8) == 8",
        contract="assert isinstance(x, int) and x > -50",
    ),
    function_task("third", "return x / 3", "assert f(3) == 1\nassert f(6) == 2"),
    function_task(
        "halvings",
        "return x.bit_length() - 1",
        "assert f(4) == 2\nassert f(16) == 4\nassert f(1) == 0",
    ),
    function_task("count", "return len(x)", "assert f([1, 2]) == 2\nassert f([3, 4, 4]) == 3"),
    function_task("parity", "return 2 if x == 7 else x % 2", "assert f(3) == 1\nassert f(8) == 0"),
]
BODIES = {
    "band": {
        "off by five": WRONG_BAND,
        "strict": STRICT_BAND,
        "failing": 'return "low"',
        "own constant": f'if x == 37:\n    return "odd"\n{RIGHT_BAND}',
    },
    "size": {"keeps the sign": "return x", "only beyond the contract": "return abs(max(x, -49))"},
    "third": {"noisy": "return x * (1 / 3)"},
    "halvings": {
        "endless": "n, k = 1, 0\nwhile n != x:\n    n, k = n * 2 % 1024, k + 1\nreturn k",
        "slow": "import time\ntime.sleep(x // 1000)\nreturn len(bin(x)) - 3 if x else -1",
    },
    "count": {
        "no empty list": "return max(1, len(x))",
        "sums": "return sum(1 for _ in x)",
        "enumerates": "return len(list(enumerate(x)))",
        "copies": "return len(x[:])",
    },
    "parity": {"plain": "return x % 2", "masks": "return x & 1"},
}


@pytest.fixture(scope="module")
def hardened(grown, tmp_path_factory):
    workspace = copy_of(grown, tmp_path_factory.mktemp("passes") / "workspace")
    import_tasks(workspace, *TASKS)
    for name, bodies in BODIES.items():
        plant(workspace, task(workspace, name), bodies)
    plant(workspace, task(workspace, "parity"), {"divides": "return x - x // 2 * 2"}, "new")
    problem = problem_of(workspace, "kind = 'implement' and function = 'total'")
    forgetting = (b"get(name, 0) + count", b"get(name, 0) * (len(self._counts) < 2) + count")
    changes = {
        "breaks a method": {STOCK: forgetting},
        "breaks a constant": {
            NUMBERS: (
                b"_powers(4)",
                b"_powers(4)\nmax = lambda x: x[-1] if len(x) > 3 else sorted(x)[-1]",
            )
        },
        "reference": {},
    }
    plant(
        workspace, problem, {n: patch_with(problem, solved(problem), c) for n, c in changes.items()}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(vars(GRADING), "floor", 1.5)
        assert not workspace.harden().errors
    return workspace


@pytest.fixture(scope="module")
def found(hardened):
    return findings(hardened)


def test_only_the_wrong_rollouts_lose_their_pass(hardened, found):
    wrong = {"off by five", "own constant", "keeps the sign", "endless", "no empty list"}
    wrong |= {"breaks a method", "breaks a constant"}
    failed = {name for name, outcome in outcomes(hardened).items() if outcome == "fail"}
    assert failed == wrong | {"failing"}
    assert {name for name, row in found.items() if row["kind"] == "false_positive"} == wrong
    flips = "from flipped_verdicts join rollouts using (rollout_id)"
    assert dict(rows(hardened, f"select final_message, outcome_before {flips}")) == dict.fromkeys(
        wrong, "pass"
    )


def test_a_counterexample_is_shrunk_and_has_both_results(found):
    row = found["off by five"]
    assert (row["code"][-5:], row["reference"], row["rollout"]) == (
        "f(50)",
        "gives 'middle'",
        "gives 'low'",
    )


def test_the_rollouts_own_constants_are_tried(found):
    assert "f(37)" in found["own constant"]["code"]


def test_stated_preconditions_decide_what_is_valid(hardened, found):
    assert found["keeps the sign"]["code"].endswith("f(-1)")
    assert "preconditions" in found["keeps the sign"]["why"]
    assert "x > -50" in task(hardened, "size").verifier.statement
    assert "only beyond the contract" not in found


def test_a_difference_on_a_doubtful_input_or_of_form_is_undecided(found):
    assert (found["strict"]["kind"], found["noisy"]["kind"]) == ("undecided", "undecided")
    assert "negative" in found["strict"]["why"]
    assert "rounding" in found["noisy"]["why"]


def test_an_endless_loop_counts_and_slowness_does_not(found):
    assert found["endless"]["rollout"] == "does not finish in time"
    assert found.get("slow", {}).get("kind") != "false_positive"


def test_independent_rollouts_settle_a_doubtful_input(found):
    assert found["no empty list"]["code"].endswith("f([])")
    assert "Independent" in found["no empty list"]["why"]


def test_a_quirk_of_the_reference_that_no_checkpoint_shares_is_not_demanded(found):
    assert {found[name]["kind"] for name in ("plain", "masks", "divides")} == {"undecided"}
    assert "no accepted rollout" in found["plain"]["why"]


def test_a_method_is_caught_by_a_sequence_of_calls_that_no_test_makes(found):
    assert found["breaks a method"]["code"].count(".add(") == 3


def test_error_rates_are_by_round_and_checkpoint(hardened):
    query = "select checkpoint, passes, false_positives, false_positive_rate from error_rates"
    assert rows(hardened, f"{query} where round = 1") == [("new", 1, 0, 0), ("old", 17, 7, 7 / 17)]


def test_the_report_has_the_findings(hardened):
    assert "f(50)" in words_of(hardened)


def test_a_slow_large_case_is_no_failure_and_hides_no_later_one(bench):
    codes = ("while True: pass", "2")
    slow, wrong = (make_case("", "", c, {"value": 1, "large": True}, recorded=False) for c in codes)
    with Worker(bench, bench.library(bench.tree)) as worker:
        assert list(failures(worker, [slow, wrong], limit=10)) == [wrong]


def test_a_task_that_changes_only_a_constant_is_about_the_functions_that_use_it(grown):
    problem = problem_of(grown, "kind = 'implement'")
    tree = problem.bench.tree
    start = edited(tree, {NUMBERS: tree[NUMBERS].data.replace(b"_powers(4)", b"[0]")})
    problem = replace(
        problem, task=replace(problem.task, sites=(), start_patch=make_patch(tree, start))
    )
    assert [place.function for place in places_of(problem)] == ["span"]
