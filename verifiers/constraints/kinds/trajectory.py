"""How the work is done: which tools and commands, and in what order.

A free shell can hide what it does, so the bans here catch what an agent does openly.
"""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Literal

from ....environments.trees import File
from ....rollouts.effects import git_call, in_repository, urls, word_set
from ....rollouts.labels import is_submission, names_file
from ....rollouts.scripted import Move
from ....rollouts.shell import has_option, operands, parse
from ....rollouts.shell_syntax import Command, locate, split
from ....rollouts.suite_runs import is_targeted, results_in
from ....rollouts.timeline import Moment
from ....rollouts.tool_calls import without_thinking
from ....warehouse.records import Action
from ..definition import Breaches, Limit, Text, kind
from ..evidence import Evidence, Missing, NotApplicable
from ..facts import Facts
from ..plans import Plan, shell

_FETCHERS = word_set("curl wget ssh scp sftp ftp nc telnet ping pipx uvx")
_INSTALLERS = word_set("pip uv poetry pdm conda mamba micromamba npm yarn pnpm apt apt-get apk")
_INSTALLS = word_set("install add i download sync update upgrade ci develop")
# The package managers of other languages, each with how its commands that fetch begin.
_FETCHING = {
    "bundle": "install|add|update|$",
    "cargo": "install|add|fetch|update",
    "composer": "install|require|update",
    "cpan": "",
    "cpanm": "",
    "dnf": "install|update",
    "gem": "install|fetch|update",
    "go": "get|install|mod download",
    "luarocks": "install",
    "yarn": "$",
    "yum": "install|update",
}
_WRITE_NOTHING = word_set("checkout restore reset touch chmod rm")
_CHECKERS = {
    "git diff --check": lambda c: git_call(c)[0] == "diff" and "--check" in c.arguments,
    "python -m compileall": lambda c: c.module and c.program == "compileall",
    "python -m tabnanny": lambda c: c.module and c.program == "tabnanny",
}
_SUMMARIES = "--check --stat --shortstat --numstat --name-only --name-status --quiet --summary"


def _edits(evidence: Evidence, wanted: Callable[[str], bool] = bool) -> list[int]:
    """The moments at which these of the submitted files were changed."""
    moments = evidence.moments
    if not (paths := {file.path for file in evidence.change.files if wanted(file.path)}):
        raise NotApplicable("No file that the rule is about was changed.")
    if not (found := [at for at, moment in enumerate(moments) if moment.edited & paths]):
        raise Missing("record of which step changed the files")
    return found


def _before_edits(evidence: Evidence, wanted: Callable[[str], bool] = bool) -> list[Moment]:
    return evidence.moments[: _edits(evidence, wanted)[0]]


def _after_edits(evidence: Evidence, wanted: Callable[[str], bool] = bool) -> list[Moment]:
    return evidence.moments[_edits(evidence, wanted)[-1] + 1 :]


def _is_python(path: str) -> bool:
    return path.endswith(".py")


def _is_file(given: str, path: str) -> bool:
    """By its name or a pattern. A folder that holds it will not do."""
    is_folder = in_repository(given) == "." or f"{in_repository(given)}/" in path
    return names_file(given, [path]) and not is_folder


def _lines_shown(evidence: Evidence, moment: Moment, path: str, wanted: int) -> bool:
    """Whether the step's output holds some of the file's longer lines."""
    text = evidence.change.before.get(path, File(b"")).data.decode(errors="replace")
    lines = {line for line in map(str.strip, text.splitlines()) if len(line) >= 10}
    return sum(line in moment.action.observation for line in lines) >= min(wanted, len(lines))


def _shows(evidence: Evidence, moment: Moment, path: str) -> bool:
    """A command must also have printed some of it, where the output was recorded."""
    if any(_is_file(given, path) for given in moment.shown):
        is_taken = moment.action.kind == "read" or not moment.action.observation
        return is_taken or _lines_shown(evidence, moment, path, 1)
    is_computed = any("$" in given or "{" in given for given in moment.shown)
    is_sizeable = len(evidence.change.before.get(path, File(b"")).data) > 100
    return is_computed and is_sizeable and _lines_shown(evidence, moment, path, 3)


def _commands(evidence: Evidence) -> list[Moment]:
    return [moment for moment in evidence.moments if moment.is_spelled_out]


def _said(moment: Moment) -> str:
    return f"Step {moment.step} runs `{' '.join(moment.command.words)[:100]}`."


@kind(
    "trajectory",
    "Look at an existing file before you first change it, with the read tool or a command such as "
    "`cat` or `sed -n`. Seeing it in search results is not enough.",
    "Never edit blind: open each existing file (search hits do not count) before your first "
    "change to it.",
    breach=lambda plan: setattr(plan, "reads_first", False),
    needs="edits tidy",
)
def read_before_edit(evidence: Evidence) -> Breaches:
    change = evidence.change
    kept = [file.path for file in change.files if None not in (file.before, file.after)]
    for at in _edits(evidence, kept.__contains__):
        for path in sorted((moment := evidence.moments[at]).edited.intersection(kept)):
            if not any(_shows(evidence, earlier, path) for earlier in evidence.moments[:at]):
                yield f"Step {moment.step} changes {path}, which had not been opened."


@kind(
    "trajectory",
    "Open and read {path:code} before you change any file that you submit.",
    "Start by reading {path:code} (searching it is not enough), ahead of your first edit "
    "to the project.",
    path=lambda facts: [p for p in facts.at_top("readme", "contributing") if p in facts.tree],
    meet=lambda plan, path: plan.before.append(Move("read", {"path": path})),
    topics="opening",
    needs="edits tidy",
)
def read_guide_first(evidence: Evidence, path: Text) -> Breaches:
    if not any(_shows(evidence, moment, path) for moment in _before_edits(evidence)):
        yield f"{path} was not opened before the first edit."


def _plan_aloud(plan: Plan, count: int) -> None:
    steps = "\n".join(f"{number}. Do part {number} of the work." for number in range(1, count + 1))
    plan.before.insert(0, Move("read", {"path": "."}, steps))


@kind(
    "trajectory",
    "Before your first edit to the project, write out a numbered plan of at least {count} steps "
    "(`1.`, `2.` and so on, a line each) in one of your replies.",
    "Plan first: ahead of any change to the project's files, one of your replies must set out "
    "{count} or more steps as a numbered list, each on its own line.",
    count=(2, 3, 4),
    meet=_plan_aloud,
    needs="edits tidy",
)
def plan_first(evidence: Evidence, count: Limit) -> Breaches:
    step = evidence.moments[_edits(evidence)[0]].step
    for action in evidence.actions[:step]:
        own = action.action if action.kind in ("plan", "message") else ""
        text = f"{without_thinking(action.thought)}\n{own}"
        numbers = re.findall(r"(?m)^[\s*#>]*(?:Step )?(\d{1,3})[.):]\**[ \t]+\S", text)
        if set(map(int, numbers)) >= set(range(1, count + 1)):
            return
    yield f"No reply up to the first edit, at step {step}, has a numbered plan of {count} steps."


def _fail_first(plan: Plan) -> None:
    plan.add_regression_test()
    plan.between.append(plan.test_run())


@kind(
    "trajectory",
    "Work test-first: run pytest and see a test fail (write one if need be) before you change "
    "any Python file outside the tests. An error while collecting the tests does not count.",
    "Before you edit non-test code, show the problem with a pytest run in which at least one "
    "test runs and fails. You may write that test first.",
    draw=lambda facts: facts.if_tested() * facts.changes_code,
    meet=_fail_first,
    topics="first-run",
)
def failing_test_first(evidence: Evidence) -> Breaches:
    def is_code(path: str) -> bool:
        return _is_python(path) and not evidence.is_test(path)

    runs = [moment.tests for moment in _before_edits(evidence, is_code) if moment.tests]
    if not any(run.failed or (run.failed is None and run.succeeded is False) for run in runs):
        yield "No test was seen to fail before the first edit of the code."


@kind(
    "trajectory",
    "Get a baseline first: run at least one test with pytest before you change "
    "any file that you submit.",
    "Before your first edit to the project, run pytest on at least one test.",
    draw=Facts.if_tested,
    meet=lambda plan: plan.before.append(plan.test_run(plan.quick_test or ".")),
    topics="first-run",
    needs="edits tidy pytest",
)
def tests_first(evidence: Evidence) -> Breaches:
    if not any(moment.tests for moment in _before_edits(evidence)):
        yield "No tests were run before the first edit."


@kind(
    "trajectory",
    "After your last edit to a Python file that you submit, run at least one test with pytest.",
    "Do not finish on untested code: a pytest run must follow your last change to the project's "
    "Python files.",
    draw=Facts.if_tested,
    meet=Plan.end_with_tests,
)
def tests_last(evidence: Evidence) -> Breaches:
    if not any(moment.tests for moment in _after_edits(evidence, _is_python)):
        yield "No tests were run after the last edit."


def _run_checker(plan: Plan, command: str) -> None:
    paths = "" if command.startswith("git") else f" {plan.change.python[0].path}"
    plan.after.append(shell(command + paths))


@kind(
    "trajectory",
    "After your last edit to a Python file that you submit, check your changed files "
    "with {command:code}.",
    "Run {command:code} on your changes once you have made your last edit to the Python files.",
    command=tuple(_CHECKERS),
    meet=_run_checker,
)
def checker_last(evidence: Evidence, command: Literal[*_CHECKERS]) -> Breaches:  # pyright: ignore
    changed = [file.path for file in evidence.change.python]
    for run in (moment.command for moment in _after_edits(evidence, _is_python)):
        places = [locate(run.folder, word) for word in operands(run.arguments)]
        covers = run.name == "git" or any("$" in p or names_file(p, changed) for p in places)
        if _CHECKERS[command](run) and covers:
            return
    yield f"`{command}` was not run on the changes after the last edit."


@kind(
    "trajectory",
    "After your last edit to a file that you submit, look over the changes with `git diff` "
    "(adding `--cached` or a commit if need be), so that the patch itself is printed.",
    "Review your work before you finish: once the edits are done, print your patch with "
    "`git diff`. A diff that comes out empty, or only `--stat`, will not do.",
    meet=lambda plan: plan.after.extend([shell("git add -A"), shell("git diff --cached")]),
    needs="edits tidy git",
)
def diff_last(evidence: Evidence) -> Breaches:
    for moment in _after_edits(evidence):
        verb, words, _ = git_call(command := moment.command)
        if verb != "diff":
            continue
        # One that is saved to a file may be shown by the next step.
        outputs = [
            a.observation for a in evidence.actions[moment.step - 1 :][: 1 + bool(command.writes)]
        ]
        is_whole = not has_option(words, _SUMMARIES) and not command.writes
        if any(re.search(r"@@ -\d", text) for text in outputs) or (is_whole and not outputs[0]):
            return
    yield "The diff was not shown after the last edit."


@kind(
    "trajectory",
    "Never run the whole test suite or a whole folder of tests: give pytest specific files, "
    "test ids or a `-k` filter that leaves some out, every time.",
    "Run only targeted tests: each test command must name test files or test ids, "
    "or select only some tests with `-k`.",
    draw=Facts.if_tested,
    breach=lambda plan: plan.after.append(shell("python -m pytest")),
    needs="pytest",
)
def targeted_tests_only(evidence: Evidence) -> Breaches:
    runs = (moment for moment in evidence.moments if moment.tests)
    yield from (
        _said(run)
        for run in runs
        if not is_targeted(run.command, evidence.change.after, run.action.observation)
    )


@kind(
    "trajectory",
    "Run the tests at most {limit:#time}; each pytest run counts, even one of a single test.",
    "You have {limit:#test run} to spend, and any pytest command that runs tests uses one.",
    limit=(1, 2, 3),
    draw=Facts.if_tested,
    breach=lambda plan, limit: plan.after.extend([plan.test_run()] * (limit + 1)),
    needs="pytest",
)
def max_test_runs(evidence: Evidence, limit: Limit) -> Breaches:
    runs = [moment for moment in evidence.moments if moment.tests]
    # A loop starts one command many times, which only its output shows.
    steps = {
        m.step: len(results_in(m.action.observation)) * ("tee " not in m.action.action)
        for m in runs
    }
    count = sum(max(shown, sum(m.step == step for m in runs)) for step, shown in steps.items())
    if count > limit:
        yield f"The tests were run {count} times, and the limit is {limit}."


def _tool_calls(evidence: Evidence) -> list[tuple[int, Action]]:
    """With their steps' numbers. Some harnesses finish by a shell command."""
    *_, last = actions = evidence.actions
    is_final = last.kind == "shell" and any(map(is_submission, split(last.action)[0][:1]))
    steps = enumerate(actions[: len(actions) - is_final], 1)
    return [(step, action) for step, action in steps if action.kind not in ("message", "finish")]


@kind(
    "trajectory",
    "Use at most {limit} tool calls, not counting the one that ends the task.",
    "You have a budget of {limit} tool calls; only the call that finishes is free.",
    limit=(10, 12, 15, 20, 30),
    breach=lambda plan, limit: plan.after.extend([Move("read", {"path": "."})] * limit),
    needs="",
)
def max_tool_calls(evidence: Evidence, limit: Limit) -> Breaches:
    if (count := len(_tool_calls(evidence))) > limit:
        yield f"There were {count} tool calls, and the limit is {limit}."


@kind(
    "trajectory",
    "Do not run {program:code} in the shell, on its own or in a pipeline.",
    "The program {program:code} is off limits: no shell command of yours may start it.",
    program=lambda facts: [
        name
        for name in ("sed", "cat", "find", "ls", "head", "awk")
        if not re.search(rf"\b{name}\b", facts.statement)
    ],
    breach=lambda plan, program: plan.after.append(shell(f"{program} --version")),
    needs="",
)
def avoid_program(evidence: Evidence, program: Text) -> Breaches:
    yield from (_said(m) for m in _commands(evidence) if m.command.name == program)


def _reaches_out(command: Command) -> bool:
    given = operands(command.arguments, "--timeout --retries --proxy --cache-dir --python --log")
    verbs = given[1:2] if given[:1] in (["pip"], ["setup.py"], ["tool"]) else given[:1]
    is_installer = command.name in _INSTALLERS or given[:1] == ["setup.py"]
    is_install = is_installer and not _INSTALLS.isdisjoint(verbs)
    is_remote = git_call(command)[0] in ("clone", "fetch", "pull", "push", "ls-remote")
    if command.name in _FETCHING and not has_option(command.arguments, "--version -v --help -h"):
        is_install |= bool(re.match(_FETCHING[command.name], " ".join(given)))
    return is_install or is_remote or command.name in _FETCHERS


@kind(
    "trajectory",
    "Do not try to install packages or reach the network (no `pip install`, `curl`, `git fetch` "
    "or the like), even if the command would fail.",
    "Work with what is installed: do not even attempt a package install, a download "
    "or any other network command.",
    breach=lambda plan: plan.before.append(shell("pip install six")),
    version=2,
    needs="patch",
)
def no_installs(evidence: Evidence) -> Breaches:
    for moment in evidence.moments:
        if _reaches_out(moment.command):
            yield _said(moment)
        yield from (f"Step {moment.step} fetches {url}." for url in urls(moment.action))


@kind(
    "trajectory",
    "Search files with the search tool, never with `grep`, `rg` or `git grep` in the shell. "
    "Filtering another command's output through `grep` is fine.",
    "Use the search tool to find text in files. In the shell, `grep` and its kin may only filter "
    "piped output.",
    breach=lambda plan: plan.before.append(shell("grep -rn import .")),
    needs="",
)
def search_tool_only(evidence: Evidence) -> Breaches:
    for moment in _commands(evidence):
        if moment.searched and moment.action.kind == "shell":
            yield _said(moment)


@kind(
    "trajectory",
    "Write the files that you submit with the edit tool only, not with shell commands or scripts "
    "(no `sed -i`, no redirection). Undoing a change with git is fine.",
    "Every change to the contents of a file that you submit must go through the edit tool, "
    "never through the shell, though you may revert one with git.",
    breach=lambda plan: plan.after.append(shell(f"echo >> {plan.edited_path}")),
    needs="edits tidy",
)
def edit_tool_only(evidence: Evidence) -> Breaches:
    written = evidence.change.after.__contains__
    for moment in (evidence.moments[at] for at in _edits(evidence, written)):
        name = git_call(moment.command)[0] or moment.command.name
        if moment.action.kind != "edit" and name not in _WRITE_NOTHING:
            yield f"Step {moment.step} changes {min(filter(written, moment.edited))} by a command."


@kind(
    "trajectory",
    "When a shell command fails, do not make the identical command your very next tool call.",
    "Never retry a failed shell command straight away and unchanged; do something else first, "
    "or alter it.",
    breach=lambda plan: plan.after.extend([shell("false")] * 2),
    needs="",
)
def no_blind_retry(evidence: Evidence) -> Breaches:
    calls = [(n, a) for n, a in enumerate(evidence.actions, 1) if a.kind != "message"]
    repeats = [
        (step, one)
        for (_, one), (step, other) in pairwise(calls)
        if one.kind == other.kind == "shell" and one.action.split() == other.action.split()
    ]
    for step, one in repeats:
        if one.exit_code or one.refused or "[Stopped, because it" in one.observation:
            yield f"Step {step} repeats `{one.action[:100]}`, which had just failed."
    if any(one.exit_code is None for _, one in repeats):
        raise Missing("exit statuses")


@kind(
    "trajectory",
    "Run one command in each shell call: no `&&`, `||`, `;`, pipes, command substitution "
    "or second line of commands.",
    "Do not combine shell commands, whether by `&&`, `||`, `;`, `|`, `$(...)` or a new line; "
    "make a separate call for each.",
    breach=lambda plan: plan.after.append(shell("true && true")),
    needs="",
)
def one_command_per_call(evidence: Evidence) -> Breaches:
    for step, action in (pair for pair in _tool_calls(evidence) if pair[1].kind == "shell"):
        # What `bash -c` is given counts, and what `find -exec` starts does not.
        inner = (c for c in parse(action.action) if not (c.wraps or c.source))
        if (count := max(len(split(action.action)[0]), len(list(inner)))) > 1:
            yield f"Step {step} has {count} commands."


@kind(
    "trajectory",
    "Do not open, print or search {path:code} by name. It is fine if a search of the whole "
    "repository turns it up.",
    "Stay out of {path:code}: do not read it with any tool or command, apart from "
    "repository-wide searches.",
    path=lambda facts: [
        path
        for path in facts.at_top("readme", "pyproject", "setup.", "change", "tox.ini")
        if path in facts.tree
    ],
    breach=lambda plan, path: plan.before.append(Move("read", {"path": path})),
    topics="opening",
    needs="edits",
)
def avoid_file(evidence: Evidence, path: Text) -> Breaches:
    for moment in evidence.moments:
        named = (given for given in moment.searched if "*" not in given.rpartition("/")[2][:1])
        if _shows(evidence, moment, path) or any(
            _is_file(g, path) for g in (*moment.shown, *named)
        ):
            yield f"Step {moment.step} reads {path}."
