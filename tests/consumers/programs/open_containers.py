"""Opens an export with Harbor's or swebench's own code, and prints what that made of it."""

import json
import sys
from pathlib import Path


def harbor(folder):
    from harbor.models.task.task import Task
    from harbor.models.task.verifier_mode import resolve_verifier_environment_definition

    for path in sorted(folder.glob("tasks/*")):
        task = Task(path)
        grading = resolve_verifier_environment_definition(task.config, task.paths)
        yield {
            "is_valid": Task.is_valid_dir(path),
            "instruction": task.instruction,
            "config": task.config.model_dump(mode="json"),
            "grading": grading.config.model_dump(mode="json"),
            "grading_context": grading.directory.name,
            "has_solution": task.paths.solve_path.exists(),
        }


def swebench(folder):
    from swebench.harness.grading import get_eval_report
    from swebench.harness.utils import load_swebench_dataset, make_test_spec

    logs, path = json.load(sys.stdin), folder.with_name("log")
    for row in load_swebench_dataset(str(folder / "tasks.jsonl")):
        spec, resolved = make_test_spec(row), {}
        prediction = {"instance_id": spec.instance_id, "model_patch": row["patch"]}
        for name, log in logs[row["task_id"]].items():
            path.write_text(f">>>>> Start Test Output\n{log}\n>>>>> End Test Output\n")
            report = get_eval_report(spec, prediction, str(path), include_tests_status=False)
            resolved[name] = report[spec.instance_id]["resolved"]
        yield {**row, "script": spec.eval_script, "resolved": resolved}


print(json.dumps(list(globals()[sys.argv[1]](Path(sys.argv[2])))))
