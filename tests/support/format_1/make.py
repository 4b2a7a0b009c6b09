"""Made `workspace.tar.gz`: a workspace of format 1 with rows in every table, and its answers.

    pytest tests/support/format_1/make.py

pytest runs it for the sake of the tests' package index. The archive stands for the workspaces that
users have, so it is never made again: a change that cannot read it needs a migration.
"""

import io
import json
import shutil
import socket
import tarfile
from pathlib import Path

from helpers import HARDEN, adder, context_of, copy_of, problem_of, rows, saved
from marked import holding
from planting import BAND, RIGHT_BAND, STRICT_BAND, WRONG_BAND, indented
from stored_format import ARCHIVE, answers
from training import LOW

from taskmill.warehouse import records as r

SETTINGS = {
    "rollouts": {"prompts": 4, "group_size": 2, "overlay_share": 0.5},
    "overlays": {"patch_only": 1, "held_out": ["no_new_files"]},
    "split": {"held_out": 0.2, "never_train": ["some-benchmark"]},
    "reward": {"baseline": "mean"},
    "harden": HARDEN | {"samples": 0},
}


def test_make(built, tmp_path, monkeypatch):
    assert not ARCHIVE.exists(), "It is never made again."
    monkeypatch.chdir(tmp_path)
    workspace = copy_of(built, tmp_path / "workspace", **SETTINGS)
    (cache := workspace.root / "cache").unlink()  # a purge deletes from it
    shutil.copytree(built.root / "cache", cache, symlinks=True)
    live(workspace)
    plant_the_rest(workspace)
    assert [
        record.TABLE for record in r.RECORDS if not context_of(workspace).store.read(record)
    ] == []
    workspace.compact()
    (tmp_path / "answers.json").write_text(json.dumps(answers(workspace), indent=1))

    # What is left out is made again on demand. `warehouse.duckdb` names this place.
    for path in (cache, *workspace.root.glob("generations/*/*"), workspace.root / "exports"):
        if path.name != "tables":
            shutil.rmtree(path)
    (workspace.root / "warehouse.duckdb").unlink()
    local = (str(tmp_path.parent), str(Path.home()), "127.0.0.1", "://", socket.gethostname())
    for text in (text for text in local if len(text) > 2):  # a shorter one occurs by chance
        assert holding(workspace.root, text) == [], text
        assert text not in (tmp_path / "answers.json").read_text()
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name in ("workspace", "answers.json"):
            archive.add(name, filter=unowned)
    ARCHIVE.write_bytes(packed.getvalue())


def unowned(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def live(workspace):
    """Real commands fill most tables."""
    workspace.import_tasks(saved(Path("gone.jsonl"), adder(1)))
    workspace.purge(rows(workspace, "select repo_id from tasks")[0][0], yes=True)
    workspace.grow(to=1, kinds=["implement"])
    workspace.grow(factor=5)
    workspace.overlay(to=3)
    workspace.rollout("search")
    broken = BAND | {"task_id": "broken", "canonical_solution": "    return 0\n"}
    workspace.import_tasks(saved(Path("tasks.jsonl"), BAND, broken, {"task_id": "bad"}))
    workspace.add_checkpoint("base", prompt_price=1, output_price=10, efforts=[LOW])
    attempts = [attempt("band", body) for body in (RIGHT_BAND, STRICT_BAND, WRONG_BAND)]
    attempts.append(attempt("absent", RIGHT_BAND))
    workspace.import_rollouts(saved(Path("rollouts.jsonl"), *attempts), checkpoint="base")
    workspace.harden(checkpoints=["base"])
    workspace.confirm_finding(rows(workspace, "select finding_id from findings")[0][0], note="Yes.")
    workspace.frontier(lambdas={"low": 12})
    problem = problem_of(workspace, "kind = 'repair'")
    with workspace.gym(base="base") as gym:
        usage = {"prompt_tokens": 100, "completion_tokens": 2, "effort": "low"}
        patch = problem.task.reference_patch
        score = gym.grade(problem.task.task_id, patch, run="training", step=1, **usage)
        gym.send_logprobs("training", 1, {score.rollout_id: [-1, -2]}, {score.rollout_id: [-1, -1]})
    workspace.overlay(to=4)
    workspace.validate(recheck=2)
    workspace.export("warehouse")


def attempt(task, body):
    steps = [{"command": "cat solution.py", "output": "def f(x):\n", "exit_code": 0}]
    calls = [{"turn": 1, "prompt_tokens": 90, "completion_tokens": 8}]
    return {
        "task": task,
        "effort": "low",
        "prompt": "Write f.",
        "reported_success": True,
        "steps": [*steps, {"message": "Done."}],
        "submission": {"completion": indented(body)},
        "usage": {"prompt_tokens": 90, "output_tokens": 8, "calls": calls},
    }


def plant_the_rest(workspace):
    """Those that need a model's server, a Prefect server, a defect or a long look-ahead."""
    task = problem_of(workspace, "kind = 'implement'").task
    ((finding_id,), *_) = rows(workspace, "select finding_id from findings")
    run = {"run_id": "first", "name": "refresh", "started_by": "command", "stages": ("grow",)}
    held = {"check_name": "own", "subject": "task", "id": task.task_id, "task_id": task.task_id}
    said = {"checkpoint": "base", "purpose": "statement", "prompt": "Say it.", "reply": "No."}
    source = {"source": task.source, "environment_id": task.environment_id, "commit": None}
    context_of(workspace).store.append(
        [
            r.RunEvent(sequence=1, state="running", **run),
            r.RunEvent(sequence=2, state="succeeded", new_tasks=5, **run),
            r.Intake(repo_id=task.repo_id, **source),
            r.Judgement(finding_id=finding_id, judge="base", score=0.9, reason="It is off by 5."),
            r.LookAhead(task_id=task.task_id, auditor_version=1, round=1),
            r.QuarantineEvent(sequence=99, state="accepted", reason="Odd.", validation=1, **held),
            r.Writing(writing_id="w", repo_id=task.repo_id, task_id=task.task_id, **said),
        ]
    )
