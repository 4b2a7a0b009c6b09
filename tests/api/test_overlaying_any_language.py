"""Overlays on tasks whose fix is not Python: in an image, at a terminal, or by a test command."""

from dataclasses import replace

import pytest
from helpers import BASE_IMAGE, context_of, copy_of, patch_with, problem_of, rows, saved, value
from histories import commit
from images import image_of, shell_row
from model_server import ModelServer, call, script
from packed import packed
from submissions import constraint
from training import applying, calling, priced

from taskmill.api import BadInput, Refused, Settings
from taskmill.environments.git import make_patch
from taskmill.environments.trees import File, write_tree
from taskmill.rollouts.episodes import Episode
from taskmill.verifiers.changes import Change
from taskmill.verifiers.constraints import Evidence, kind
from taskmill.verifiers.constraints.checking import check
from taskmill.verifiers.constraints.registry import load_kinds
from taskmill.verifiers.overlays.ground import ground_of
from taskmill.verifiers.overlays.trying import Trials
from taskmill.warehouse.records import Overlay

KINDS = load_kinds()
OVERLAY = "abcdef012345"  # so long that no drawn id starts with it
USED = {"prompt_tokens": 100, "completion_tokens": 5}
RUN_TESTS = """for name in tests/*_test.sh; do
  echo "<testcase name='$name'>$(sh "$name" || echo '<failure/>')</testcase>"
done | (echo '<testsuite>'; cat; echo '</testsuite>') > "$JUNIT_XML"
"""


def greeter(built, folder, command, **recipe):
    """One history task in shell, whose tests are run by this command."""
    check = '. src/greet.sh\ntest "$(greet {})" = "Hello, {}"\n'.format
    files = {"src/greet.sh": 'greet() { echo "Hello, $1"; }\n', "tests/run.sh": RUN_TESTS}
    files |= {"tests/name_test.sh": check("A", "A"), "README.md": "Greets.\n", "todo.sh": "true\n"}
    commit(folder / "greet", "Greet", files)
    change = {"src/greet.sh": ("$1", "${1:-world}"), "tests/none_test.sh": check("", "world")}
    change["tests/empty_test.sh"] = check("''", "world")
    commit(folder / "greet", "Greet the world when there is no name", change)
    recipe |= {"test_command": command, "packages": ["src"]}
    workspace = copy_of(
        built, folder / "workspace", source={"greet": recipe}, split={"held_out": 0.0}
    )
    assert workspace.add(str(folder / "greet")).failed == {}
    assert workspace.grow(to=1, kinds=["history"]).reached
    return workspace


def trials_of(problem):
    return Trials(ground_of(problem), KINDS, Settings().rollouts.rules)


def fitting(trials):
    """The kinds that could be drawn. Trying them all also shows that none raises."""
    facts = trials.ground.facts
    each = (constraint(n, given) for n in KINDS for given in KINDS[n].options(facts))
    return {one.kind for one in each if trials.can_break(one) and trials.fit([one])}


def wordings(names):
    return " ".join(wording for name in names for wording in KINDS[name].wordings)


def place(workspace, *constraints, name=OVERLAY, **texts):
    task_id = value(workspace, "select task_id from tasks")
    made = Overlay(overlay_id=name, task_id=task_id, constraints=constraints, **texts)
    context_of(workspace).store.append([made])
    workspace.grade_rollouts()
    return task_id


def played(gym, task_id, command, message):
    episode = gym.reset(task_id, overlay_id=OVERLAY, run="r", effort="low")
    episode.step("", calling("shell", command=command), **USED)
    episode.step("", calling("finish", message=message), **USED)
    score = episode.finish()
    return score.outcome, score.success


def test_a_task_with_a_test_command_gets_the_rules_that_read_no_python(built, tmp_path):
    workspace = greeter(built, tmp_path, "sh tests/run.sh")
    problem = problem_of(workspace, "true")
    found = fitting(trials_of(problem))
    assert {"max_files", "no_todo", "edit_tool_only", "one_commit", "cite_lines"} <= found
    assert not [word for word in ("Python", "pytest", ".py") if word in wordings(found)]
    assert "delete_file" not in found  # todo.sh is code
    assert workspace.overlay(to=1, kinds=["only_paths"], patch_only=True).reached
    overlay_id = value(workspace, "select overlay_id from overlays")
    tidy = problem.task.reference_patch
    attempts = [
        {"format": "taskmill", "task": problem.task.task_id, "submission": {"patch": p.decode()}}
        for p in (tidy, tidy + patch_with(problem, problem.start, {"notes.txt": b"Tried.\n"}))
    ]
    path = saved(tmp_path / "r.jsonl", *attempts)
    workspace.import_rollouts(path, checkpoint="c", overlay=overlay_id)
    graded = "select outcome, success from graded_rollouts order by length(patch)"
    assert rows(workspace, graded) == [("pass", True), ("pass", False)]
    place(workspace, constraint("no_assert"))
    assert "cannot be checked on a task of this sort" in workspace.show(OVERLAY)["status_reason"]


def test_no_rule_is_laid_that_running_the_tests_would_break(built, tmp_path):
    workspace = greeter(built, tmp_path, "sh tests/run.sh && touch tests.log")
    asked = ["no_new_files", "max_files", "one_command_per_call", "changelog_entry"]
    workspace.overlay(to=2, kinds=asked)
    assert rows(workspace, "select distinct kind from overlay_constraints") == [
        ("changelog_entry",)
    ]


def test_a_task_with_services_is_left_out_of_a_harness_that_would_not_start_them(
    built, bwrap, tmp_path
):
    workspace = greeter(built, tmp_path, "sh tests/run.sh", start=["true"])
    with pytest.raises(Refused, match="need services"):
        workspace.export("swebench")


def test_a_fix_in_c_gets_rules_about_pytest_and_none_about_python_code(grown):
    problem = problem_of(grown, "kind = 'repair'")
    patch = patch_with(problem, problem.start, {"src/tally/fast.c": b"int one = 1;\n"})
    in_c = replace(problem, task=replace(problem.task, reference_patch=patch, sites=()))
    found = fitting(trials_of(in_c))
    assert {"max_files", "no_todo", "edit_tool_only", "report_test_counts"} <= found
    assert "Python" not in wordings(found)
    assert not {KINDS[name].family for name in found} & {"structure", "style"}


@pytest.mark.parametrize("path", ["bin/greet", "Makefile", "pages/[id]/view.js"])
def test_a_changed_file_can_be_cited_whatever_its_name(path):
    def outcome(line):
        said = Episode(final_message=f"See `{path}:{line}`.")
        evidence = Evidence(Change({}, {path: File(b"one\n")}), said)
        return check(constraint("cite_lines"), evidence, KINDS).outcome

    assert (outcome(1), outcome(2)) == ("pass", "fail")


def test_a_need_that_no_task_can_offer_is_refused():
    with pytest.raises(BadInput, match=r"need 'pyton'.*python"):
        kind("message", "Be brief.", needs="pyton")(lambda evidence: iter(()))


def test_a_terminal_task_is_held_to_rules_on_its_steps_and_its_message(built, docker, tmp_path):
    files = {
        "task.toml": 'version = "1.0"\n',
        "instruction.md": "Drop the first line of list.txt, which awk reads.",
        "environment/Dockerfile": (
            f"FROM {BASE_IMAGE}\nWORKDIR /app\nCOPY list.txt .\nRUN chown -R 99 .\nUSER 99\n"
        ),
        "environment/list.txt": "b\na\n",
        "solution/solve.sh": "sh /solution/inner.sh\n",
        "solution/inner.sh": "sed -i 1d list.txt\n",
        "tests/test.sh": "[ $(head -1 list.txt) = a ] && echo 1 > /logs/verifier/reward.txt\n",
    }
    write_tree({path: File(text.encode()) for path, text in files.items()}, tmp_path / "drop")
    workspace = priced(built, tmp_path / "workspace")
    assert workspace.import_tasks(tmp_path / "drop").admitted == 1
    assert workspace.overlay(patch_only=True).wanted == 0
    trials = trials_of(context_of(workspace).problem(value(workspace, "select task_id from tasks")))
    assert {KINDS[name].family for name in fitting(trials)} == {"trajectory", "message"}
    bans = KINDS["avoid_program"].options(trials.ground.facts)
    fair = {one["program"] for one in bans if trials.fit([constraint("avoid_program", one)])}
    assert fair == {"cat", "find", "ls", "head"}
    assert workspace.overlay(to=1).reached

    rules = [
        constraint("avoid_program", {"program": "cat"}),
        constraint("max_words", {"limit": 20}),
    ]
    task_id, work = place(workspace, *rules), "sed -i 1d list.txt"
    with workspace.gym(base="base") as gym:
        assert played(gym, task_id, work, "Done.") == ("pass", True)
        assert played(gym, task_id, f"{work}; cat list.txt", "Done.") == ("pass", False)
    attempt = {"format": "taskmill", "task": task_id, "final_message": "word " * 21}
    attempt["steps"] = [{"tool": "shell", "arguments": {"command": work}}]
    path = saved(tmp_path / "r.json", attempt)
    graded = workspace.grade(task_id, script=work, overlay=OVERLAY, trajectory=path)
    assert [graded.grade.outcome, *(r.outcome for r in graded.constraints)] == [
        *("pass", "pass", "fail")
    ]
    assert workspace.validate().passed
    (why,) = (why for each in workspace.export("harbor").left_out.values() for why in each)
    assert why.startswith("its overlay has a rule about the steps")


def test_a_row_in_its_own_image_is_shown_its_rules_and_held_to_them(built, docker, tmp_path):
    row = shell_row(tmp_path / "pad")
    made = {"testbed/.gitignore": b"*.o\n", "testbed/pad.o": b"0\n", "testbed/dist/pad.sh": b"0\n"}
    files = {path: File(data) for path, data in made.items()}
    row["image"] = image_of(tmp_path / "pad", row["base_commit"], files=files)
    in_file = {"placements": {"statement": 0, "system": 0, "agents_file": 1}}
    workspace = priced(built, tmp_path / "workspace", overlays=in_file)
    assert workspace.import_tasks(saved(tmp_path / "row.json", row)).admitted == 1
    assert workspace.overlay(to=1, kinds=["no_assert", "plan_first", "no_todo"]).sizes == {1: 1}
    query = "select task_id, overlay_id, agents_file from overlays where kinds = ['no_todo']"
    ((task_id, overlay_id, text),) = rows(workspace, query)

    fix = applying(row["patch"].encode())
    work = f"git status --short; cat AGENTS.md; echo TODO > pad.o; {fix}"
    with ModelServer(script(call("shell", command=work), call("finish"))) as server:
        workspace.add_checkpoint("c", endpoint=server.url, model="m", efforts=["low"])
        workspace.rollout("c", tasks=[task_id], group_size=1)
    query = """select success, observation from graded_rollouts join steps using (rollout_id)
        where overlay_id is not null and steps.step = 1"""
    assert rows(workspace, query) == [(True, f"{text}[Exit status 0.]")]

    bundle = make_patch({"dist/pad.sh": File(b"0\n")}, {"dist/pad.sh": File(b"TODO\n")})
    graded = workspace.grade(task_id, row["patch"].encode() + bundle, overlay=overlay_id)
    assert (graded.grade.outcome, graded.success) == ("pass", False)
    assert graded.constraints[0].reason == "dist/pad.sh has a new TODO."
    with pytest.raises(Refused, match="its log parser needs swebench in the image"):
        workspace.export("harbor")
    context = context_of(workspace)
    by_pytest = context.problem(task_id).with_settings(script=None)
    chosen = [(by_pytest, *context.store.read(Overlay, overlay_id=overlay_id))]
    left_out = packed(workspace, "harbor", tmp_path / "export", chosen).left_out["tasks"]
    assert list(left_out) == ["its overlay's rules cannot be checked in an imported image"]
