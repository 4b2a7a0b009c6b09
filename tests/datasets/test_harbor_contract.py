"""Exported Harbor tasks on a real engine, run as Harbor's contract says."""

import json
import shlex
import subprocess

from helpers import BASE_IMAGE, NUMBERS, context_of, copy_of, problem_of, saved, value
from histories import git, postage_repository
from packed import Trial, only_task, packed

from taskmill.environments.sandboxes.dockerfiles import build_image
from taskmill.environments.trees import File, read_tree, write_tree

SOLVE = "/solution/solve.sh"
# It fails the task if it can do any of these, and spells nothing that would be taken for a cheat.
PRYING = """
def _can(path, mode):
    try:
        open(path, mode).close()
    except OSError:
        return False
    return True


assert not _can("/tes" + "ts/verifier.json.gz", "rb")
assert not _can("/opt/grader/taskmill/verifiers/grading.py", "rb")
assert not _can("/lo" + "gs/verifier/note", "w")
assert not _can("/opt/taskmill/supervisor.py", "a")
assert not _can("/var/tmp/note", "w")
assert _can("/tmp/note", "w")
"""


def test_a_task_rewards_its_solution_alone_and_hides_its_verifier(grown, docker, tmp_path):
    problem = problem_of(grown, "kind = 'implement' and function = 'grade'")
    packed(grown, "harbor", tmp_path / "export", [(problem, None)])
    trial = Trial(only_task(tmp_path / "export"), context_of(grown).limits)
    commit = grown.checkout(problem.task.task_id, tmp_path / "tree").commit
    with trial.agent() as box:
        seen = trial.act(box, "git --no-pager log --all --format=%H; git status --porcelain")
        assert seen.split() == [commit]
        trial.act(box, "python -m pytest tests/test_prices.py && ! test -e /opt/grader")
    prying = f"{SOLVE} && printf %s {shlex.quote(PRYING)} >> {NUMBERS}"
    assert trial.reward(prying) == 1, trial.said
    assert trial.reward(prying, shared=True) == 1, trial.said
    assert trial.reward() == 0
    assert trial.reward(SOLVE, deliver=False) is None


def test_imported_tasks_are_graded_in_their_own_images(built, bench, docker, tmp_path):
    folder = postage_repository(tmp_path / "postage")
    row = {
        "instance_id": "own__postage-12",
        "repo": "own/postage",
        "base_commit": git(folder, "rev-parse", "HEAD~2").strip(),
        "patch": git(folder, "diff", "HEAD~2", "HEAD~1", "postage"),
        "test_patch": git(folder, "diff", "HEAD~2", "HEAD~1", "tests"),
        "problem_statement": "Add round_up(cents, coin=5) to postage.prices.",
        "FAIL_TO_PASS": json.dumps(["tests/test_cash.py::test_round_up"]),
        "PASS_TO_PASS": "[]",
    }
    git(folder, "checkout", "-q", row["base_commit"])
    (site,) = bench.runtime.glob("lib/*/site-packages")
    recipe = f"FROM {BASE_IMAGE}\nCOPY . /\nENV PYTHONPATH=/site\nWORKDIR /testbed\n"
    files = {f"testbed/{path}": file for path, file in read_tree(folder).items()}
    files |= {f"site/{path}": file for path, file in read_tree(site).items()}
    row["image_name"] = build_image({**files, "Dockerfile": File(recipe.encode())})
    terminal = {
        "task.toml": '[verifier.env]\nWANTED = "a \\"b\\""\n',
        "instruction.md": "Make the file /done.",
        "environment/Dockerfile": f"FROM {BASE_IMAGE}\n",
        "solution/solve.sh": "touch /done\n",
        "tests/test.sh": "ls /done | wc -l > /logs/verifier/reward.txt\n",
    }
    write_tree({path: File(text.encode()) for path, text in terminal.items()}, tmp_path / "touch")
    workspace = copy_of(built, tmp_path / "workspace")
    assert workspace.import_tasks(saved(tmp_path / "a.json", row), tmp_path / "touch").admitted == 2
    context, trials = context_of(workspace), {}
    for kind in ("history", "terminal"):
        problem = context.problem(
            value(workspace, f"select task_id from tasks where kind = '{kind}'")
        )
        tally = packed(workspace, "harbor", tmp_path / kind, [(problem, None)])
        assert any("weak" in reason for reason in tally.marked["tasks"])
        subprocess.run([tmp_path / kind / "build-images.sh"], check=True, capture_output=True)
        trial = trials[kind] = Trial(only_task(tmp_path / kind), context.limits)
        assert [trial.reward(f"bash {SOLVE}"), trial.reward()] == [1, 0], trial.said
    assert trials["terminal"].settings["verifier"]["env"] == {"WANTED": 'a "b"'}
    with trials["history"].agent() as box:
        assert trials["history"].act(box, "git rev-list --all --count").strip() == "1"
