"""The audit of rejected rollouts, and the three ways to mend an unfair test."""

from dataclasses import replace

import pytest
from helpers import HARDEN, copy_of, patch_with, problem_of, rows, saved, solved, value
from planting import (
    completed,
    findings,
    function_task,
    import_tasks,
    make_strict,
    outcomes,
    plant,
    task,
)

from taskmill.environments.git import make_patch
from taskmill.environments.trees import edited
from taskmill.environments.workers import Worker
from taskmill.verifiers.flywheel.pins import orders
from taskmill.verifiers.flywheel.unfairness import pinning

TESTS, PRICES = "tests/test_numbers.py", "src/tally/prices.py"
RAISING = "if x < 0:\n    raise {}\nreturn x + 1"
# The start tree lacks nothing but the words.
WORDING = function_task(
    "wording", "", 'with pytest.raises(ValueError, match="is allowed"): f(1)'
) | {
    "prompt": "def f(x):\n    raise ValueError\n",
    "canonical_solution": 'def f(x):\n    raise ValueError("nothing is allowed")\n',
}
TASKS = [
    function_task(
        "message",
        RAISING.format('ValueError("too small to count")'),
        """
        assert f(1) == 2
        with pytest.raises(ValueError, match="too small") as caught:
            f(-1)
        assert f(0) * 2 == 2 and "count" in str(caught.value)
        """,
    ),
    function_task("order", "return list(set(x))", "assert f([3, 1, 3]) == [1, 3]"),
    function_task("luck", "return x + 2", "assert f(1) == 3\nassert f(5) == 7"),
    function_task("only luck", "return x + 3", "assert f(1) == 4"),
    WORDING,
    function_task(
        "key",
        "return {'a': 1}[x]",
        "assert f('a') == 1\nwith pytest.raises(KeyError) as caught:\n    f('new york')\n"
        "assert caught.value.args[0] == 'new york'",
        doc="A KeyError has the key.",
    ),
    function_task(
        "passed on",
        "return int(x) + 4",
        'assert f("1") == 5\nwith pytest.raises(ValueError, match="invalid literal"):\n    f("a")',
    ),
    function_task(
        "stated",
        RAISING.format('ValueError("it is negative, at %d" % x)'),
        'assert f(1) == 2\nwith pytest.raises(ValueError, match="is negative"):\n    f(-1)',
        doc="Its error says: is negative.",
    ),
]
# True for the first draw under the grader's seed, and not for the second.
LUCKY = b"__import__('random').random() > 0.8"


@pytest.fixture(scope="module")
def hardened(grown, tmp_path_factory):
    workspace = copy_of(grown, tmp_path_factory.mktemp("failures") / "workspace")
    import_tasks(workspace, *TASKS)
    bodies = {
        "other words": RAISING.format('ValueError("negative")'),
        "other error": RAISING.format('KeyError("too small to count")'),
        "other words and wrong": RAISING.format('ValueError("no")') + " if x < 9 else 0",
    }
    plant(workspace, task(workspace, "message"), bodies)
    plant(workspace, task(workspace, "wording"), {"unworded": "return x"})
    plant(workspace, task(workspace, "stated"), {"not as told": RAISING.format('ValueError("no")')})
    checking = 'if x.isalpha():\n    raise ValueError("no number")\nreturn int(x) + 4'
    plant(workspace, task(workspace, "passed on"), {"own words": checking})
    losing = "if x != 'a':\n    raise KeyError('not here')\nreturn 1"
    plant(workspace, task(workspace, "key"), {"loses the key": losing})
    drawing = "__import__('random').random()\nreturn x + {}"
    strict = make_strict(
        workspace,
        task(workspace, "luck"),
        "test_solution.py",
        b"== 7",
        b"== 7\n    assert " + LUCKY,
    )
    plant(workspace, strict, {"unlucky": drawing.format(2)})
    strict = make_strict(
        workspace, task(workspace, "only luck"), "test_solution.py", b"== 4", b"== 4 and " + LUCKY
    )
    plant(workspace, strict, {"hopeless": drawing.format(3)})

    problem = problem_of(workspace, "kind = 'implement' and function = 'total'")
    pinned = b"== 50\n    from tally.prices import _markup\n    assert _markup(1) == 2"
    problem = make_strict(workspace, problem, TESTS, b"== 50", pinned)
    changes = {
        "renames a helper": {PRICES: (b"_markup", b"_raised")},
        "renames what a visible test uses": {"src/tally/numbers.py": (b"_powers", b"_doubles")},
    }
    plant(
        workspace, problem, {n: patch_with(problem, solved(problem), c) for n, c in changes.items()}
    )
    workspace.grade_rollouts()
    assert set(outcomes(workspace).values()) == {"fail"}
    assert not workspace.harden().errors
    return workspace


def changes_to(workspace, name):
    version = task(workspace, name).verifier
    return {change.action: change for change in version.amendments}


def test_only_rollouts_that_failed_on_unfair_tests_alone_now_pass(hardened):
    passed = {name for name, outcome in outcomes(hardened).items() if outcome == "pass"}
    assert passed == {"other words", "own words", "unlucky", "renames a helper"}
    found = findings(hardened)
    assert {(found[name]["kind"], found[name]["status"]) for name in passed} == {
        ("false_negative", "mended")
    }
    assert "`_markup`" in found["renames a helper"]["why"]
    assert "flaky" in found["unlucky"]["why"]


def test_a_relaxed_test_keeps_its_fair_assertions(hardened):
    tests = task(hardened, "message").trusted["test_solution.py"].data.decode()
    assert (
        "with pytest.raises(ValueError) as caught:\n        f(-1)\n    assert f(0) * 2 == 2\n"
        in tests
    )
    assert "assert f(1) == 2" in tests


def test_a_wrong_rollout_that_relaxing_would_free_is_caught_in_the_same_version(hardened):
    assert changes_to(hardened, "message").keys() == {"relax_test", "add_case"}
    query = "select outcome from verdicts join rollouts using (rollout_id) where final_message = "
    assert set(rows(hardened, f"{query} 'other words and wrong'")) == {("fail",)}


def test_a_task_that_is_all_chance_is_quarantined_until_a_user_rolls_it_back(hardened, tmp_path):
    workspace, query = (
        copy_of(hardened, tmp_path / "w"),
        "from tasks where external_id = 'only luck'",
    )
    assert value(workspace, f"select status {query}") == "quarantined"
    assert "flaky" in value(workspace, f"select status_reason {query}")
    workspace.rollback("only luck")
    assert value(workspace, f"select status {query}") == "admitted"


def test_a_requirement_is_stated_and_rollouts_that_never_saw_it_leave_training(hardened, tmp_path):
    workspace = copy_of(hardened, tmp_path / "workspace")
    problem = task(workspace, "wording")
    assert "`'nothing is allowed'`" in problem.verifier.statement.partition("\n---\n")[0]
    plant(workspace, problem, {"told": problem.task.reference_patch})
    said = [{"role": "user", "content": problem.verifier.statement}]
    info = {"submission": problem.task.reference_patch.decode(), "exit_status": "Submitted"}
    row = {"trajectory_format": "mini-swe-agent-1", "messages": said, "info": info}
    workspace.import_rollouts(saved(tmp_path / "run.jsonl", row), checkpoint="elsewhere")
    workspace.grade_rollouts()
    query = (
        "select outdated, outcome, rollout_id in (select rollout_id from advantages) "
        f"from graded_rollouts where task_id = '{problem.task.task_id}' order by all"
    )
    assert rows(workspace, query) == [(False, "pass", True)] * 2 + [(True, None, False)]
    assert workspace.validate().passed


def test_a_dismissed_false_negative_brings_the_test_back_for_good(hardened, tmp_path):
    workspace = copy_of(hardened, tmp_path / "workspace")
    finding = findings(workspace)["other words"]["finding_id"]
    workspace.dismiss_finding(finding)
    plant(workspace, task(workspace, "message"), {"more words": RAISING.format('ValueError("x")')})
    workspace.harden()
    assert [outcomes(workspace)[name] for name in ("other words", "more words")] == ["fail"] * 2
    workspace.confirm_finding(finding)
    assert [outcomes(workspace)[name] for name in ("other words", "more words")] == ["pass"] * 2


def test_the_order_of_a_set_is_let_go_before_any_rollout_meets_it(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace", harden=HARDEN | {"look_ahead": True})
    import_tasks(workspace, TASKS[1])
    first = task(workspace, "order")
    patches = [completed(first, body) for body in ("return list(dict.fromkeys(x))", "return x")]
    assert not workspace.grade("order", patches[0]).success
    workspace.harden()
    assert [workspace.grade("order", patch).success for patch in patches] == [True, False]


def test_a_test_that_the_reference_never_passes_here_is_not_called_unfair(hardened):
    problem = task(hardened, "order")
    broken = edited(problem.bench.tree, {"test_solution.py": b"def test_original():\n    1 / 0\n"})
    verifier = replace(problem.verifier, test_patch=make_patch(problem.bench.tree, broken))
    problem = replace(problem, verifier=verifier)
    with Worker.warm(problem.bench, problem.trusted) as worker:
        assert pinning(worker, problem, orders(problem)) is None
