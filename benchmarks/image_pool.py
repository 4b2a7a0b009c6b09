"""Makes a pool with images as swebench would, and takes it through taskmill beside swebench.

python benchmarks/image_pool.py NEW_FOLDER [--rows N] RUNNER,BASE_IMAGE,CLONE...

RUNNER is pytest, unittest or mocha, which the base image must have, with git. The rows are made
from real commits with swebench's own parsers, and with none of taskmill's code.
"""

import argparse
import contextlib
import io
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docker
from swebench.harness.grading import get_logs_eval
from swebench.harness.run_evaluation import run_instance
from swebench.harness.utils import make_test_spec

PROGRAM = Path(sys.executable).with_name("taskmill")
RUNNERS = {
    "pytest": ("python -m pytest -rA -p no:cacheprovider", "parse_log_pytest"),
    "unittest": ("python3 -m unittest -v", "parse_log_django"),
    "mocha": ("mocha --reporter tap", "parse_log_tap"),
}
TEST = re.compile(r"tests?/.*\.(py|js)$")
CODE = re.compile(r"^(?!tests?/|docs?/|setup\.py|\.).*\.(py|js)$")
Row = dict[str, Any]


def git(clone: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", clone, *arguments], text=True, errors="replace")


def candidates(clone: Path, runner: str, name: str) -> Iterator[Row]:
    for commit in git(clone, "rev-list", "--no-merges", "--min-parents=1", "HEAD").split():
        paths = git(clone, "diff", "--name-only", "--diff-filter=AM", f"{commit}~", commit).split()
        tests, code = list(filter(TEST.match, paths)), list(filter(CODE.match, paths))
        files = [path for path in tests if runner == "mocha" or "/test_" in path]
        if not (files and 0 < len(code) <= 3):
            continue
        base = git(clone, "rev-parse", f"{commit}~").strip()
        test_patch = git(clone, "diff", base, commit, "--", *tests)
        old = " ".join(git(clone, "ls-tree", "--name-only", base, *tests).split())
        script = [
            *("#!/bin/bash", "set -uxo pipefail", "cd /testbed", f"git checkout {base} {old}"),
            *("git apply -v - <<'END_OF_PATCH'", test_patch, "END_OF_PATCH"),
            ": '>>>>> Start Test Output'",
            f"{RUNNERS[runner][0]} {' '.join(files)}",
            ": '>>>>> End Test Output'",
        ]
        yield {
            "instance_id": f"lab__{name}-{int(commit[:5], 16)}",
            "repo": f"lab/{name}",
            "version": "1",
            "base_commit": base,
            "problem_statement": git(clone, "log", "-1", "--format=%B", commit),
            "patch": git(clone, "diff", base, commit, "--", *code),
            "test_patch": test_patch,
            "FAIL_TO_PASS": [],
            "PASS_TO_PASS": [],
            "image": f"lab/{name}:{commit[:8]}",
            "eval_script": "\n".join(script) + "\n",
            "log_parser": RUNNERS[runner][1],
            "eval_type": "pass_and_fail",
        }


def build(client: docker.DockerClient, tag: str, steps: str, context: Path | None = None) -> None:
    if context is None:
        client.images.build(fileobj=io.BytesIO(steps.encode()), tag=tag, rm=True)
        return
    (context / "Dockerfile").write_text(steps)
    client.images.build(path=str(context), tag=tag, rm=True)


def evaluate(client: docker.DockerClient, row: Row, name: str, patch: str) -> bool:
    """swebench's own harness and report. It writes its logs below the current folder."""
    prediction = {"instance_id": row["instance_id"], "model_name_or_path": name}
    result = run_instance(
        make_test_spec(row), prediction | {"model_patch": patch}, client, "r", 300
    )
    return bool(result and result[1][row["instance_id"]]["resolved"])


def passing(client: docker.DockerClient, row: Row, name: str, patch: str) -> set[str]:
    evaluate(client, row, name, patch)
    log = next(Path("logs").glob(f"*/r/{name}/{row['instance_id']}/test_output.txt"), None)
    statuses = get_logs_eval(make_test_spec(row), str(log))[0] if log else {}
    return {test for test, status in statuses.items() if status == "PASSED"}


def new_file(path: str) -> str:
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+A note.\n"


def make_rows(client: docker.DockerClient, spec: str, count: int) -> Iterator[Row]:
    """Each image has the whole history, the fix included, as SWE-bench's first ones had."""
    runner, base, clone = spec.split(",")
    name, made = re.sub(r"\W", "", Path(clone).name.lower()), 0
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "-q", "--no-local", clone, f"{folder}/testbed"], check=True)
        steps = (
            f"FROM {base}\nCOPY testbed /testbed\nWORKDIR /testbed\nENV PYTHONPATH=/testbed/src\n"
        )
        steps += "STOPSIGNAL SIGKILL\n"  # or swebench waits 15 seconds for each container to end
        build(client, f"lab/{name}:clone", steps, Path(folder))
    for row in candidates(Path(clone), runner, name):
        if made == count:
            return
        build(client, row["image"], f"FROM lab/{name}:clone\nRUN git checkout {row['base_commit']}")
        before = passing(client, row, "before", new_file("NOTE"))
        after = passing(client, row, "after", row["patch"])
        if after - before:
            made += 1
            yield row | {
                "FAIL_TO_PASS": sorted(after - before),
                "PASS_TO_PASS": sorted(after & before),
            }
        else:
            client.images.remove(row["image"])


def predictions(row: Row) -> dict[str, str]:
    """The fix, no fix, and the fix with one of its added lines blanked or one comparison turned."""
    found, lines = {"gold": row["patch"], "nothing": new_file("NOTE")}, row["patch"].split("\n")
    added = [n for n, line in enumerate(lines) if re.match(r"\+\s*[a-z]", line)]
    for number, at in enumerate(added[:: max(1, len(added) // 3)][:3]):
        found[f"blank{number}"] = "\n".join([*lines[:at], "+", *lines[at + 1 :]])
    swaps = {" and ": " or ", " or ": " and ", " && ": " || ", " < ": " <= ", " > ": " >= "}
    turned = ((at, old) for at in added for old in swaps if old in lines[at])
    for number, (at, old) in zip(range(2), turned, strict=False):
        line = lines[at].replace(old, swaps[old], 1)
        found[f"turned{number}"] = "\n".join([*lines[:at], line, *lines[at + 1 :]])
    return found


def taskmill(*arguments: str) -> Any:
    began = time.monotonic()
    done = subprocess.run([PROGRAM, *arguments, "--json"], stdout=subprocess.PIPE, text=True)
    if arguments[0] != "sql":
        print(f"{' '.join(arguments)}: exit {done.returncode}, {time.monotonic() - began:.0f} s")
    return json.loads(done.stdout)


def compare(client: docker.DockerClient, rows: list[Row]) -> None:
    theirs = {}
    with open("predictions.jsonl", "w") as file:
        for row in rows:
            for name, patch in predictions(row).items():
                theirs[row["instance_id"], patch] = evaluate(client, row, name, patch), name
                print(
                    json.dumps({"instance_id": row["instance_id"], "model_patch": patch}), file=file
                )
    taskmill("import", "predictions.jsonl", "--checkpoint", "variants")
    query = """
        select t.external_id, patch, outcome, reason
        from graded_rollouts join tasks t using (task_id)"""
    counts = Counter[tuple[str, str]]()
    for found in taskmill("sql", query):
        resolved, name = theirs[found["external_id"], found["patch"]]
        counts["resolved" if resolved else "unresolved", found["outcome"]] += 1
        if resolved != (found["outcome"] == "pass"):
            print("Differs:", found["external_id"], name, found["outcome"], found["reason"])
    print("swebench and taskmill:", dict(counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--rows", type=int, default=8, help="for each repository")
    given, client = parser.parse_args(), docker.from_env()
    specs = [re.sub(r"[^,]+$", lambda m: str(Path(m[0]).resolve()), spec) for spec in given.specs]
    given.folder.mkdir(exist_ok=True)
    with contextlib.chdir(given.folder):
        if not (saved := Path("rows.jsonl")).exists():
            made = [row for spec in specs for row in make_rows(client, spec, given.rows)]
            saved.write_text("".join(f"{json.dumps(row)}\n" for row in made))
        rows = [json.loads(line) for line in saved.read_text().splitlines()]
        ids = [name for row in rows for name in (*row["FAIL_TO_PASS"], *row["PASS_TO_PASS"])]
        print(len(rows), "rows,", sum(n.count("[") > n.count("]") for n in ids), "truncated ids")
        Path("taskmill.toml").write_text("[images]\npull = false\n[split]\nheld_out = 0\n")
        print(taskmill("import", "rows.jsonl"))
        compare(client, rows)
        print(taskmill("harden", "--rounds", "2"))
        print(taskmill("grow", "--factor", "3")["after"], "tasks")
        print(taskmill("overlay", "--to", str(len(rows)))["new"], "overlays")
        print("Gate passed:", taskmill("validate")["passed"])
        query = """
            select repo_id, external_id is not null as imported, weak_verifier, count(*) as tasks,
                count(distinct revision_id) as revisions, count_if(verifier_version > 1) as hardened
            from tasks where status = 'admitted' group by all order by all"""
        print(*taskmill("sql", query), sep="\n")


if __name__ == "__main__":
    main()
