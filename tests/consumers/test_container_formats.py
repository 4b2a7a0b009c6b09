"""The `harbor` and `swebench` exports, opened by those projects' own code."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from helpers import CHECKOUT, context_of, copy_of, rows

from taskmill.verifiers.grading import grade
from taskmill.verifiers.portable.judging import Judged
from taskmill.verifiers.portable.reports import describe, status_lines

QUIET = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "HF_HUB_OFFLINE": "1"}


@pytest.fixture(scope="module")
def workspace(varied, tmp_path_factory):
    folder = tmp_path_factory.mktemp("containers") / "workspace"
    copy = copy_of(varied, folder, split={"held_out": 0.0})
    copy.overlay()
    return copy


def opened(name, folder, given=None):
    program = Path(__file__).parent / "programs/open_containers.py"
    done = subprocess.run(
        [CHECKOUT / ".venv/harbor/bin/python", program, name, folder],
        input=json.dumps(given),
        env={**os.environ, **QUIET},
        cwd=folder.parent,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("prefix", [None, "registry.example.com/team/"])
def test_harbor_reads_offline_tasks_with_a_grading_container(workspace, tmp_path, prefix):
    made = workspace.export("harbor", tmp_path / "export", efforts=["low"], image_prefix=prefix)
    found = opened("harbor", made.folder)
    assert len(found) == made.rows["tasks"]
    statements = dict(rows(workspace, "select task_id, statement from tasks"))
    facts = [task["config"]["metadata"] for task in found]
    assert {f["task_id"] for f in facts} == set(statements)
    assert {f["kind"] for f in facts} >= {"repair", "implement", "history", "question"}
    assert any("overlay_id" in f for f in facts)
    for task in found:
        config, grading = task["config"], task["grading"]
        verifier = config["verifier"]
        assert (task["is_valid"], task["has_solution"]) == (True, True)
        assert statements[config["metadata"]["task_id"]] in task["instruction"]
        assert config["schema_version"] == "1.4"
        assert config["environment"]["network_mode"] == grading["network_mode"] == "no-network"
        assert (verifier["environment_mode"], task["grading_context"]) == ("separate", "tests")
        assert (config["agent"]["user"], verifier["user"]) == ("agent", "root")
        assert verifier["collect"][0]["command"].endswith(f"> {config['artifacts'][0]}")
        names = {config["environment"]["docker_image"], grading["docker_image"]}
        assert [name and name[: len(prefix)] for name in names] == [prefix] * (2 if prefix else 1)


def test_swebench_resolves_a_row_from_the_log_of_its_patch_alone(workspace, tmp_path):
    query = "select min(task_id) from tasks where kind <> 'question' group by kind"
    problems = context_of(workspace).problems([name for (name,) in rows(workspace, query)])
    made = workspace.export("swebench", tmp_path / "export", where=query.replace(")", ") task_id"))

    def log(problem, patch):
        judged = Judged(grade(problem, patch))
        return "\n".join([describe(judged), *status_lines(judged, problem.verifier)])

    logs = {
        name: {"gold": log(problem, problem.task.reference_patch), "empty": log(problem, b"")}
        for name, problem in problems.items()
    }
    found = opened("swebench", made.folder, logs)
    assert len(found) == made.rows["tasks"]
    assert {row["task_id"] for row in found} == set(problems)
    for row in found:
        assert row["resolved"] == {"gold": True, "empty": False}
        # The harness puts its own line right after the grader's, to learn its exit status.
        assert "/start.tar.gz\nSWEBENCH_TEST_EXIT_CODE=$?\n" in row["script"]
        assert f"build {row['image']} " in (made.folder / "build-images.sh").read_text()
