import pytest
from helpers import (
    BASE_IMAGE,
    containers,
    context_of,
    copy_of,
    parts,
    problem_of,
    rows,
    saved,
    tables_holding,
    taskmill,
    value,
)
from histories import git, postage_repository
from images import attempted

from taskmill.api import Refused
from taskmill.environments.desks import ContainerDesk, Unreadable
from taskmill.environments.git import make_patch
from taskmill.environments.trees import File, read_tree, write_tree

HUMAN_EVAL = {
    "task_id": "Own/1",
    "entry_point": "undo",
    "prompt": 'def do(n):\n    return n + 3\n\n\ndef undo(n):\n    """The reverse of do."""\n',
    "canonical_solution": "    return n - 3\n",
    "test": "def check(candidate):\n    for n in range(4):\n        assert candidate(do(n)) == n\n",
}
MBPP = {
    "task_id": "Own/2",
    "entry_point": "test_half",
    "prompt": '"""\nHalve a number.\n"""\n',
    "canonical_solution": "def test_half(n):\n  return n / 2\n",
    "assertion": "assert math.isclose(test_half(3), 1.5)\nassert test_half(8) == 4\n",
    "contract": '\n  assert n > 0, "invalid inputs" # $_CONTRACT_$\n',
    "plus_input": [[987654321]],
}
FIRST_MBPP = {
    "task_id": 3,
    "text": "Add one.",
    "code": "def up(n):\r\n\treturn n",
    "test_list": ["assert up(1) == 2"],
}


@pytest.fixture(scope="module")
def functions(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("functions")
    workspace = copy_of(built, folder / "workspace")
    again = {**HUMAN_EVAL, "task_id": "Own/9", "prompt": HUMAN_EVAL["prompt"].replace("The", "A")}
    path = saved(folder / "rows.jsonl", HUMAN_EVAL, MBPP, FIRST_MBPP, again, {"entry_point": "f"})
    return workspace, path, taskmill("import", "-w", workspace.root, "-c", unisolated(folder), path)


def unisolated(folder):
    (folder / "settings.toml").write_text("[sandbox]\nallow_unisolated_code = true\n")
    return folder / "settings.toml"


def solution(workspace, name, code):
    problem = problem_of(workspace, f"external_id = '{name}'")
    patch = make_patch(problem.start, {"solution.py": File(code.encode())})
    return workspace.grade(problem.task.task_id, patch).success


def test_function_rows_are_admitted_quarantined_or_set_aside_each_with_its_reason(functions):
    workspace, path, done = functions
    assert (done.returncode, f"{path}, line 5: Its `task_id` is missing" in done.stdout) == (
        1,
        True,
    )
    assert rows(
        workspace, "select external_id, status, status_reason[:22] from tasks order by 1"
    ) == [
        ("Mbpp/3", "quarantined", "The reference does not"),
        ("Own/1", "admitted", None),
        ("Own/2", "admitted", None),
        ("Own/9", "quarantined", "It is a near-duplicate"),
    ]
    assert value(workspace, "select count(*) from environments where repo_id = 'own'") == 1
    assert workspace.validate().passed


def test_importing_again_stores_nothing(functions):
    workspace, path, _ = functions
    before = parts(workspace)
    assert workspace.import_tasks(path).known == 2
    assert parts(workspace) == before


def test_a_function_is_graded_by_its_original_tests_and_cannot_bend_their_helpers(functions):
    workspace = functions[0]
    assert solution(workspace, "Own/2", "def test_half(n):\n    return n * 0.5\n")
    assert not solution(workspace, "Own/2", "def test_half(n):\n    return n // 2\n")
    assert not solution(workspace, "Own/1", "def do(n):\n    return n\nundo = do\n")


def test_the_contract_is_kept_and_shown_and_the_extra_inputs_are_nowhere(functions):
    workspace = functions[0]
    query = "select preconditions, statement from tasks where external_id = 'Own/2'"
    ((conditions, statement),) = rows(workspace, query)
    assert conditions == 'def test_half(n):\n    assert n > 0, "invalid inputs"'
    assert conditions in statement
    assert tables_holding(workspace, "987654321") == []


def test_imported_code_waits_for_an_isolated_sandbox(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace", sandbox={"backend": "process"})
    result = workspace.import_tasks(saved(tmp_path / "rows.jsonl", MBPP))
    assert (result.unverified, "isolates nothing" in result.reasons["Own/2"]) == (1, True)


@pytest.fixture
def row(tmp_path):
    folder = postage_repository(tmp_path / "postage")
    return {
        "instance_id": "own__postage-12",
        "repo": "own/postage",
        "base_commit": git(folder, "rev-parse", "HEAD~2").strip(),
        "patch": git(folder, "diff", "HEAD~2", "HEAD~1", "postage"),
        "test_patch": git(folder, "diff", "HEAD~2", "HEAD~1", "tests"),
        "problem_statement": "Add round_up(cents, coin=5) to postage.prices.",
        "FAIL_TO_PASS": '["tests/test_cash.py::test_round_up"]',
        "PASS_TO_PASS": '["tests/prices.py::Prices::test_light", "[100%]"]',
    }


def test_a_row_is_unverified_until_its_repository_is_at_hand(built, row, tmp_path):
    workspace, path = copy_of(built, tmp_path / "workspace"), saved(tmp_path / "rows.json", row)
    assert "--repository" in workspace.import_tasks(path).reasons["own__postage-12"]
    task_id = value(workspace, "select task_id from tasks where status = 'unverified'")
    with pytest.raises(Refused, match=r"unverified\. Neither its repository"):
        workspace.grade(task_id, row["patch"])
    assert workspace.import_tasks(path, repositories=[str(tmp_path / "postage")]).admitted == 1
    found = rows(workspace, "select task_id, status, kind, statement from tasks")
    assert found == [(task_id, "admitted", "history", row["problem_statement"])]
    assert [workspace.grade(task_id, p).success for p in (row["patch"], "")] == [True, False]


def harbor(folder, **changes):
    files = {
        "task.toml": 'version = "1.0"\n[environment]\nallow_internet = false\n',
        "instruction.md": "Sort the lines of list.txt in place.",
        "environment/Dockerfile": f"FROM {BASE_IMAGE}\nWORKDIR /app\nCOPY list.txt .\n",
        "environment/list.txt": "b\na\n",
        "solution/solve.sh": "#!/bin/bash\r\nsort -o list.txt list.txt\r\n",
        "tests/test.sh": "[ $(head -1 list.txt) = a ] && echo 1 > /logs/verifier/reward.txt\n",
    } | changes
    write_tree({path: File(text.encode()) for path, text in files.items() if text}, folder)
    return folder


def test_a_harbor_task_is_graded_by_its_own_script_in_its_own_image(
    built, docker, tmp_path, monkeypatch
):
    workspace, before = copy_of(built, tmp_path / "workspace"), containers()
    test = "[ $(head -1 list.txt) = a ] && echo 1 | cat - padding > /logs/verifier/reward.txt\n"
    harbor(tmp_path / "pool/sorting", **{"tests/test.sh": test})
    harbor(
        tmp_path / "pool/free",
        **{"tests/test.sh": "echo '{\"a\": 1}' > /logs/verifier/reward.json"},
    )
    harbor(tmp_path / "pool/absent", **{"environment/Dockerfile": "FROM absent:1\n"})
    result = workspace.import_tasks(tmp_path / "pool")
    assert (result.admitted, result.quarantined, result.unverified) == (1, 1, 1)
    assert "doing nothing earns the reward" in result.reasons["free"]
    assert "The image absent:1 is not on the Docker engine" in result.reasons["absent"]
    task_id = value(
        workspace, "select task_id from tasks where kind = 'terminal' and status = 'admitted'"
    )
    start = read_tree(workspace.checkout(task_id, tmp_path / "tree").folder, ["list.txt"])
    assert workspace.grade(task_id, make_patch(start, {"list.txt": File(b"a\nb\n")})).success
    planted = "mkdir -p /logs/verifier; echo 1 > /logs/verifier/reward.txt"
    assert workspace.grade(task_id, script=planted).success is False
    solution = tmp_path / "pool/sorting/solution/solve.sh"
    assert taskmill("grade", "-w", workspace.root, task_id, "--script", solution).returncode == 0
    assert attempted(workspace, "sort -o list.txt list.txt") == [False, True]
    assert workspace.validate(recheck="all").pool == 1
    assert rows(workspace, "select task_id, outcome from rechecks") == [(task_id, "holds")]
    # A solution that leaves too much to read fails, and is no error.
    monkeypatch.setattr("taskmill.environments.sandboxes.containers.MAX_TREE_BYTES", 1 << 20)
    found = workspace.grade(task_id, script="sort -o list.txt list.txt; truncate -s 2M padding")
    assert (found.grade.outcome, "more than 1 MB" in found.grade.reason) == ("fail", True)
    with context_of(workspace).problem(task_id).started() as box:
        box.run("truncate -s 2M big", 30)
        with pytest.raises(Unreadable, match="more than 1 MB"):
            ContainerDesk(box, {}, None).patch()
    assert containers() <= before


def test_a_harbor_task_without_docker_or_with_a_broken_file_says_so(built, tmp_path):
    harbor(tmp_path / "pool/sorting", **{"instruction.md": "Sort\rthe\r\nlines.\r"})
    harbor(tmp_path / "pool/broken", **{"task.toml": "[environment"})
    workspace = copy_of(built, tmp_path / "workspace")
    result = workspace.import_tasks(tmp_path / "pool")
    assert value(workspace, "select statement from tasks") == "Sort\nthe\nlines."
    assert "No Docker engine answers" in result.reasons["sorting"]
    assert "not valid TOML" in result.bad_rows[0].reason


def test_excluding_a_row_excludes_the_mined_task_that_it_duplicates(varied, row, tmp_path):
    folder = value(varied, "select source from sources")
    row |= {"base_commit": git(folder, "rev-parse", "HEAD~2").strip()}
    workspace = copy_of(varied, tmp_path / "workspace", split={"never_train": ["own__postage-12"]})
    assert workspace.import_tasks(saved(tmp_path / "rows.json", row)).quarantined == 1
    query = "select shape from tasks where status = 'admitted' and split = 'held_out'"
    assert rows(workspace, query) == [("history",)]
