"""Run by `swebench_agreement.py` on a Python that has swebench. Judges each log it is sent."""

import json
import sys
import tempfile

from swebench.harness import constants
from swebench.harness.grading import get_eval_report
from swebench.types import TestSpec

for row in map(json.loads, sys.stdin):
    spec = TestSpec(
        *("task", "", [], "", "", row["fail_to_pass"], row["pass_to_pass"]),
        log_parser="parse_log_pytest",
        eval_type="pass_and_fail",
    )
    with tempfile.NamedTemporaryFile("w") as log:
        lines = (constants.START_TEST_OUTPUT, row["log"], constants.END_TEST_OUTPUT)
        print(
            *lines, f"{constants.TEST_EXIT_CODE}: {row['status']}", sep="\n", file=log, flush=True
        )
        prediction = {"instance_id": "task", "model_patch": row["patch"]}
        print(json.dumps(get_eval_report(spec, prediction, log.name, True)["task"]))
