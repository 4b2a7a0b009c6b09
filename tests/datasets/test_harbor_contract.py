"""Exported Harbor tasks on a real engine, run as Harbor's contract says."""

import shlex

from helpers import NUMBERS, context_of, problem_of
from packed import Trial, only_task, packed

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
