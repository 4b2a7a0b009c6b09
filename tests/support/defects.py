"""For each of the gate's checks, a way to give a real workspace the defect that it looks for."""

import shutil
from dataclasses import replace

import pyarrow.parquet as pq
from helpers import context_of, problem_of, rows

from taskmill.environments.git import make_patch
from taskmill.environments.trees import File
from taskmill.verifiers.rechecking import recheck
from taskmill.warehouse import records as r


def merge(workspace, other):
    """Gives it the other's rows and environments."""
    store = context_of(other).store
    shutil.copytree(
        other.root / "environments", workspace.root / "environments", dirs_exist_ok=True
    )
    wanted = [kind for kind in r.RECORDS if kind not in (r.Validation, r.Check)]
    context_of(workspace).store.append(row for kind in wanted for row in store.read(kind))


def with_ending(problem, path, text):
    """A patch that adds this to one of the environment's files."""
    tree = problem.bench.tree
    return make_patch(tree, {**tree, path: File(tree[path].data + text.encode())})


def counting(problem, folder):
    """A change to the tests, with which they fail in every other run, the first among them."""
    code = (
        "\nimport pathlib, pytest\n@pytest.fixture(autouse=True, scope='session')\n"
        f"def luck():\n    runs = pathlib.Path({str(folder / 'runs')!r})\n"
        "    with runs.open('a') as file:\n        file.write('.')\n"
        "    assert len(runs.read_text()) % 2 == 0\n"
    )
    return with_ending(problem, problem.required[0].path, code)


class Bed:
    """Copies of sound rows, each under the name that is given and with the changes that are."""

    def __init__(self, workspace):
        self.workspace, self.store = workspace, context_of(workspace).store
        self.rows, self.later = [], []
        self.repair = problem_of(workspace, "shape = 'one_site' and repo_id = 'tally'")

    def of(self, where):
        return problem_of(self.workspace, where)

    def task(self, name, like=None, verifier=(), adding="", **changes):
        like = like or self.repair
        told = {"statement": f"{like.verifier.statement}\n{adding}\n{name}\n", **dict(verifier)}
        task = replace(like.task, **{"task_id": name, "keys": (name,), **changes})
        made = replace(like, task=task, verifier=replace(like.verifier, task_id=name, **told))
        self.rows += [made.verifier, task]
        return made

    def rechecked(self, name, **changes):
        self.rows.append(recheck(self.task(name, **changes), "holds", 1, 3))

    def overlay(self, name, holds=(True,), **changes):
        overlay = next(o for o in self.store.read(r.Overlay) if o.patch_only)
        witness = self.store.read(r.Witness, overlay_id=overlay.overlay_id)[0]
        self.rows.append(replace(overlay, overlay_id=name, **changes))
        self.rows += (
            replace(witness, overlay_id=name, sequence=sequence, holds=held)
            for sequence, held in enumerate(holds, 1)
        )

    def rollout(self, name, outcome="pass", **changes):
        """A language model's, in a group that has successes and a failure."""
        ((like,),) = rows(
            self.workspace,
            "select min(rollout_id) from graded_rollouts where checkpoint = 'new' and success",
        )
        (rollout,), (verdict,) = (
            self.store.read(k, rollout_id=like) for k in (r.Rollout, r.Verdict)
        )
        made = replace(rollout, rollout_id=name, **changes)
        self.rows += [made, *[replace(verdict, rollout_id=name, outcome=outcome)] * bool(outcome)]
        return made

    def group(self, name, outcomes, **changes):
        for index, outcome in enumerate(outcomes):
            own = {"group_id": name, "group_index": index, "task_id": name}
            self.rollout(f"{name}-{index}", outcome, **(own | changes))

    def finding(self, rollout, kind, **changes):
        self.rows.append(
            r.Finding(
                finding_id=f"on-{rollout.rollout_id}",
                rollout_id=rollout.rollout_id,
                task_id=rollout.task_id,
                verifier_version=1,
                kind=kind,
                evidence="{}",
                **changes,
            )
        )

    def plant(self):
        self.store.append(self.rows)
        self.store.append_beside(self.later)  # which does not ask whether a key is known
        self.rows, self.later = [], []


def _line_of_fix(bed):
    lines = bed.of("shape = 'one_body' and repo_id = 'tally'").task.reference_patch.decode()
    return max((line[1:] for line in lines.split("\n") if line.startswith("+ ")), key=len)


def _nameless(bed, name):
    like = bed.of("kind = 'history' and contains(reference_patch, '+def round_up')")
    bed.task(name, like, {"statement": like.verifier.statement.replace("round_up", "it")})


def _answered(bed, name):
    like = bed.of("kind = 'question'")
    bed.task(name, like, adding=f"The answer is {like.verifier.answer}.")


def _overlapping(bed, name):
    bed.task(name, keys=("shared",))
    bed.task("barred", keys=("shared",))  # which is stored no earlier, and still stays
    bed.rows.append(r.Exclusion(name="barred"))


def _without_verifier(bed, name):
    bed.task(name)
    event = {"sequence": 1, "status": "admitted", "verifier_version": 2, "reason": ""}
    bed.rows.append(r.TaskEvent(task_id=name, **event))


def _too_easy(bed, name):
    bed.task(name)
    bed.group(name, ["pass"] * 4)


def _probed(bed, name):
    bed.task(name)
    bed.rows.append(r.LookAhead(task_id=name, auditor_version=1, round=1, caught_probes=2))


def _doubted(bed, name):
    bed.task(name)
    bed.finding(bed.rollout(f"{name}-0", task_id=name, group_id=name), "undecided")


def _refuted(bed, name):
    bed.finding(bed.rollout(name), "false_positive")
    bed.rows.append(r.Review(finding_id=f"on-{name}", sequence=1, decision="confirmed", note=None))


def _comment(bed):
    return with_ending(bed.repair, bed.repair.task.sites[0].path, "# A comment.\n")


def _useless(bed):
    start, path = bed.repair.start, bed.repair.task.sites[0].path
    return make_patch(start, {**start, path: File(start[path].data + b"# A comment.\n")})


# Each gives the row of this name the defect.
ROW_DEFECTS = {
    "reference_passes": lambda bed, name: bed.rechecked(name, reference_patch=_useless(bed)),
    "start_fails": lambda bed, name: bed.rechecked(
        name, start_patch=b"", reference_patch=_comment(bed)
    ),
    "not_flaky": lambda bed, name: bed.rechecked(
        name, verifier={"test_patch": counting(bed.repair, bed.workspace.root.parent)}
    ),
    "has_reference": lambda bed, name: bed.task(name, reference_patch=b""),
    "has_statement": lambda bed, name: bed.task(name, verifier={"statement": " \n"}),
    "statement_length": lambda bed, name: bed.task(name, adding="And so on. " * 2000),
    "statement_has_example": lambda bed, name: bed.task(
        name, verifier={"statement": "Something is wrong. " * 10}
    ),
    "statement_has_names": _nameless,
    "statement_hides_reference": lambda bed, name: bed.task(
        name, bed.of("shape = 'one_body' and repo_id = 'tally'"), adding=_line_of_fix(bed)
    ),
    "statement_hides_tests": lambda bed, name: bed.task(
        name, adding=" ".join(bed.repair.verifier.fail_to_pass)
    ),
    "statement_hides_answer": _answered,
    "no_duplicates": lambda bed, name: bed.task(name, keys=bed.repair.task.keys),
    "no_split_overlap": _overlapping,
    "has_split": lambda bed, name: bed.task(name, repo_id="never-drawn"),
    "has_environment": lambda bed, name: bed.task(name, environment_id="gone"),
    "has_verifier": _without_verifier,
    "unique_tasks": lambda bed, name: bed.later.append(bed.task(name).task),
    "difficulty": _too_easy,
    "has_failing_test": lambda bed, name: bed.task(name, verifier={"fail_to_pass": ()}),
    "test_lists_apart": lambda bed, name: bed.task(
        name, verifier={"pass_to_pass": bed.repair.verifier.fail_to_pass}
    ),
    "tests_exist": lambda bed, name: bed.task(name, verifier={"fail_to_pass": ("a.py::gone",)}),
    "hidden_cases": lambda bed, name: bed.task(
        name, verifier={"failing_case_ids": bed.repair.verifier.shown_case_ids}
    ),
    "catches_near_misses": _probed,
    "no_open_findings": _doubted,
    "tamper_proof": lambda bed, name: bed.task(name, verifier={"weak": True}),
    "hardened": lambda bed, name: bed.task(name),  # see `as_if_hardened`
    "overlay_has_task": lambda bed, name: bed.overlay(name, task_id="gone"),
    "has_constraints": lambda bed, name: bed.overlay(name, constraints=()),
    "has_witness": lambda bed, name: bed.overlay(name, holds=[False]),
    "witness_holds": lambda bed, name: bed.overlay(name, holds=[True, False]),
    "rollout_references": lambda bed, name: bed.rollout(name, checkpoint="gone"),
    "unique_rollouts": lambda bed, name: bed.later.append(bed.rollout(name)),
    "no_grading_errors": lambda bed, name: bed.rollout(name, "error"),
    "verdict_stands": _refuted,
    "cost": lambda bed, name: bed.rollout(name, cost_usd=-1.0),
    "trainable_tokens": lambda bed, name: bed.rollout(name, trainable_tokens=0),
}


def as_if_hardened(workspace, but):
    store = context_of(workspace).store
    seen = {"auditor_version": 1, "round": 1}
    passes = {"verifier_version": 1, "outcome": "pass", "outcome_after": "pass", "inputs": 1}
    tasks = set(store.values(r.Task, "task_id")) - {but}
    store.append(r.LookAhead(task_id=name, **seen) for name in tasks)
    store.append(
        r.Audit(rollout_id=name, same_as_reference=False, **seen, **passes)
        for name in store.values(r.Rollout, "rollout_id")
    )


def _emptied(bed):
    event = {"sequence": 1, "status": "quarantined", "verifier_version": 1, "reason": ""}
    bed.rows += (r.TaskEvent(task_id=n, **event) for n in bed.store.values(r.Task, "task_id"))


def _copies(bed, count, like):
    for number in range(count):
        bed.task(f"copy-{number}", like[number % len(like)])


def _one_kind(bed):
    other = bed.of("kind = 'repair' and repo_id <> 'tally'")
    _copies(bed, 100, [bed.repair, other])


def _misjudged(bed, kind, outcome):
    rollout = bed.rollout("misjudged", outcome)
    audited = {"auditor_version": 1, "verifier_version": 1, "same_as_reference": False, "inputs": 1}
    bed.rows += [
        r.Round(round=1, standings=(r.Standing("new", 3, 3),)),
        r.Audit(rollout_id="misjudged", round=1, outcome=outcome, outcome_after=outcome, **audited),
    ]
    bed.finding(rollout, kind, round=1, case_ids=_cases_of(bed, rollout))


def _cases_of(bed, rollout):
    """With these, a finding counts as mended, and so is no defect of its own."""
    return bed.store.read(r.Verifier, task_id=rollout.task_id)[0].case_ids[:1]


# Each with the part of the pool that is then named.
POOL_DEFECTS = {
    "pool_size": (_emptied, "pool"),
    "graded_share": (
        lambda bed: [bed.rollout(f"ungraded-{number}", None) for number in range(3)],
        "pool",
    ),
    "source_share": (lambda bed: _copies(bed, 5, [bed.repair]), "tally"),
    "kind_share": (_one_kind, "repair"),
    "false_positive_rate": (lambda bed: _misjudged(bed, "false_positive", "pass"), "new"),
    "false_negative_rate": (lambda bed: _misjudged(bed, "false_negative", "fail"), "new"),
}


def text_of(folder):
    """All that an export says: its files' names, and their contents with Parquet decoded."""
    return "\n".join(
        f"{path.relative_to(folder)}\n"
        + str(pq.read_table(path).to_pylist() if path.suffix == ".parquet" else path.read_bytes())
        for path in folder.rglob("*")
        if path.is_file()
    )
