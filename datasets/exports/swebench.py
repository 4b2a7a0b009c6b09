"""Rows for swebench 5, whose `eval_script` runs taskmill's own grader."""

import base64
import json
from typing import Any

from ...environments.desks.in_sandbox import git_folder
from ...environments.git import make_patch
from ...verifiers.briefs import brief_of
from ...verifiers.overlays.presenting import shown_tree
from ...verifiers.portable.bundles import bundle_of
from ...verifiers.portable.main import GRADER
from ...verifiers.portable.reports import VERDICT, listed_tests
from ...verifiers.portable.submissions import collecting
from ...verifiers.problems import Problem
from ..pages import render
from .job import Job
from .packing import parts
from .packing.carrying import Carrier
from .packing.contents import LAUNCHER
from .packing.images import Images, slug
from .packing.surveys import Survey
from .rows import TaskRow

FILE = "tasks.jsonl"


def write(job: Job) -> None:
    carrier, images = Carrier(job), Images(job, named=True)
    with (job.folder / FILE).open("w", encoding="ascii") as file:
        for row in job.task_rows():
            if not isinstance(row.problem, Problem):
                job.leave_out("its own tests or script grade it, in an imported image")
            elif row.kind == "question":
                job.leave_out("its submission is an answer, and a prediction is a patch")
            elif carrier.takes(row):
                try:
                    patches = _patches(row.problem, carrier.solution(row) or b"")
                except UnicodeDecodeError:
                    job.leave_out("its patch is not UTF-8 text")
                    continue
                instance = _instance(row, row.problem, carrier.survey(row.problem), images)
                # Escaped, since the loader would split a line at U+2028.
                print(json.dumps(instance | patches), file=file)
                carrier.wrote(row)
                job.mark("it has no effort level, budget or cost penalty")
                job.mark("a grading that fails would count as unresolved")
    images.write_script()
    job.add_config("tasks", FILE)
    job.add_section("Running the rows", render("swebench/card.md", file=FILE, verdict=VERDICT))


def _patches(problem: Problem, solution: bytes) -> dict[str, str]:
    tests = {**problem.fixtures, **problem.start_library}
    # Tests that the agent writes are run among the others that it was shown.
    test_patch = b"" if problem.task.kind == "write-tests" else make_patch(problem.start, tests)
    return {"patch": solution.decode(), "test_patch": test_patch.decode()}


def _instance(
    row: TaskRow, problem: Problem, survey: Survey | None, images: Images
) -> dict[str, Any]:
    bench, shown = problem.bench, shown_tree(problem.start, row.overlay)
    name = "-".join(filter(None, (f"taskmill__{slug(row.repo_id)}", row.task_id, row.overlay_id)))
    own = parts.grader(survey) + parts.start(bench, shown) + parts.repository(bench)
    context = images.context(bench, survey, own + parts.Part(f"COPY start.tar.gz {GRADER}/\n"))
    images.writer.put(f"images/{name}", context)
    bundle = bundle_of(problem, row.overlay, survey and survey.variables)
    script = render(
        "swebench/eval.sh",
        bundle=base64.encodebytes(bundle.pack()).decode(),
        python=parts.grader_python(survey),
        collecting=collecting(in_own_image=False),
        grader=GRADER,
        launcher=LAUNCHER,
    )
    commit = git_folder(bench, shown)[".git/refs/heads/main"].data.decode().strip()
    brief, (failing, passing) = brief_of(problem, row.overlay), listed_tests(problem.verifier)
    return {
        "instance_id": name,
        "repo": f"taskmill/{slug(row.repo_id)}",
        "version": bench.environment.version,
        "base_commit": commit,
        "environment_setup_commit": commit,
        "problem_statement": "\n\n".join(filter(None, (brief.prompt, brief.system))),
        "hints_text": "",
        "FAIL_TO_PASS": failing,
        "PASS_TO_PASS": passing,
        "image": images.add(row.repo_id, "task", f"images/{name}", context),
        "eval_script": script,
        "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
        "task_id": row.task_id,
        "overlay_id": row.overlay_id,
        "verifier_version": row.verifier_version,
        "kind": row.kind,
        "source": row.source,
        "licence": row.licence,
        "difficulty": row.difficulty,
        "phase": row.phase,
    }
