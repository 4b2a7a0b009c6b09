"""The final message: its form, and whether what it reports is true."""

import json
import re
import shlex

from ....rollouts.shell import parse
from ....rollouts.suite_runs import SuiteResult, runs_tests
from ....rollouts.timeline import Moment
from ..definition import Breaches, Limit, Text, Texts, kind
from ..evidence import Broken, Evidence
from ..facts import Facts
from ..plans import Line, Plan, Unfit

_FENCED = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,}).*?(^[ \t]*\1|\Z)")
_FILE_NAME = r"[\w./-]{0,200}\w\.[A-Za-z]\w{0,5}"


def _report(plan: Plan, **fields: object) -> None:
    vars(plan.report).update(fields)


def _prose(evidence: Evidence) -> str:
    """A heading or a bullet in a code block is neither."""
    return _FENCED.sub("```", evidence.message)


def _bare(line: str) -> str:
    """Without the Markdown that may dress a line."""
    text = re.sub(r"^[-*+] +|\*\*", "", line.strip()).strip()
    return text[1:-1] if re.fullmatch(r"`[^`]*`", text) else text


def _labelled(evidence: Evidence, label: str, form: str = r"\S") -> str:
    """What follows the label on the one line that starts with it, and goes on in this form."""
    start = "[*`]*:".join(map(re.escape, label.split(":")))
    lines = re.findall(rf"(?m)^[ \t#*`+-]*{start}(?:\*+|`+(?=\s))?(.*)", evidence.message)
    found = {line.strip(" \t*") for line in lines if re.match(form, line.strip(" \t*`"))}
    if len(found) != 1:
        raise Broken(
            f"{len(found) or 'No'} lines have `{label}` in the form asked for. One should."
        )
    return found.pop()


def _last_run(evidence: Evidence) -> Moment:
    if not (runs := [moment for moment in evidence.moments if moment.tests]):
        raise Broken("No tests were run.")
    return runs[-1]


def _last_result(evidence: Evidence) -> SuiteResult:
    return _last_run(evidence).tests or SuiteResult(None)


def _report_on_tests(plan: Plan, line: Line) -> None:
    plan.end_with_tests()
    plan.report.lines.append(line)


@kind(
    "message",
    "Keep your final message to {limit} words or fewer.",
    "Your closing message may have at most {limit} words.",
    limit=(20, 30, 50, 80),
    breach=lambda plan, limit: _report(plan, summary="word " * (limit + 1)),
    needs="",
)
def max_words(evidence: Evidence, limit: Limit) -> Breaches:
    count = sum(any(map(str.isalnum, word)) for word in evidence.message.split())
    if not 0 < count <= limit:
        yield f"The final message has {count} words, and should have 1 to {limit}."


@kind(
    "message",
    "Structure your final message with the Markdown headings {names:code}, in that order, "
    "each with some text under it.",
    "Your closing message needs these Markdown (`#`) headings, in this order and with text "
    "under each: {names:code}.",
    names=(["Summary", "Testing"], ["Problem", "Solution"], ["What changed", "Why", "Risks"]),
    meet=lambda plan, names: _report(plan, headings=names),
    needs="",
)
def message_headings(evidence: Evidence, names: Texts) -> Breaches:
    _, *parts = re.split(r"(?m)^ {0,3}#{1,6}[ \t]+(.*)$", _prose(evidence))
    titles = [title.strip("#*`: \t").lower() for title in parts[::2]]
    at = 0
    for name in names:
        if name.lower() not in titles[at:]:
            yield f"The heading {name!r} is missing or out of order."
            return
        at = titles.index(name.lower(), at) + 1
        # Its text may stand under headings of its own.
        end = next((n for n in range(at, len(titles)) if titles[n] in map(str.lower, names)), None)
        if not "".join(parts[1::2][at - 1 : end]).strip():
            yield f"There is no text under {name!r}."


@kind(
    "message",
    "Your final message must have exactly {count} bullet points (lines that start with `- `), "
    "nested ones included.",
    "Sum up in your closing message with exactly {count} `- ` bullets, counting any nested ones.",
    count=(2, 3, 4, 5),
    meet=lambda plan, count: _report(plan, bullets=count),
    needs="",
)
def bullet_count(evidence: Evidence, count: Limit) -> Breaches:
    if (found := len(re.findall(r"(?m)^[ \t]*- +(?![- ]*$)\S", _prose(evidence)))) != count:
        yield f"The final message has {found} bullet points, and should have {count}."


@kind(
    "message",
    "Make your final message nothing but a JSON object, with no code fence, whose keys are exactly "
    "{keys:code}, each with a non-empty string.",
    "A program reads your closing message, so it must be a bare JSON object (no code fence) with "
    "just the keys {keys:code} and a non-empty string for each.",
    keys=(["summary", "risk"], ["change", "reason"], ["title", "details", "next_steps"]),
    meet=lambda plan, keys: _report(plan, json_keys=keys),
    topics="markup opening-word",
    needs="",
)
def json_message(evidence: Evidence, keys: Texts) -> Breaches:
    try:
        found = json.loads(evidence.message)
    except ValueError:
        found = None
    if not isinstance(found, dict):
        yield "The final message is not a JSON object."
    elif found.keys() != set(keys):
        yield f"The keys are {sorted(found)}, and should be {sorted(keys)}."
    elif wrong := [
        key for key, value in found.items() if not (isinstance(value, str) and value.strip())
    ]:
        yield f"The value of {wrong[0]!r} is not a string with something in it."


@kind(
    "message",
    "Put no fenced code blocks in your final message; inline code is fine.",
    "Describe your change in words: your closing message may not contain a fenced code block.",
    breach=lambda plan: _report(plan, summary="```\npass\n```"),
    topics="markup",
    needs="",
)
def no_code_blocks(evidence: Evidence) -> Breaches:
    if re.search(r"(?m)```|^[ \t]*~~~", evidence.message):
        yield "The final message has a code block."


@kind(
    "message",
    "Use only ASCII characters in your final message: no emoji, arrows or typographic dashes.",
    "Your closing message goes into a plain-text log, so it must be pure ASCII, with no emoji.",
    breach=lambda plan: _report(plan, summary="Done \N{CHECK MARK}"),
    needs="",
)
def ascii_message(evidence: Evidence) -> Breaches:
    yield from (f"The final message has {c!a}." for c in evidence.message if not c.isascii())


@kind(
    "message",
    "Do not use the words {words:or} in your final message, in upper or lower case.",
    "Write your closing message without the words {words:or}, however capitalised.",
    words=(["successfully", "simply", "perfect"], ["fixed", "issue"], ["now", "correctly"]),
    breach=lambda plan, words: _report(plan, summary=f"It is {words[0]}."),
    needs="",
)
def avoid_words(evidence: Evidence, words: Texts) -> Breaches:
    for word in words:
        if re.search(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", evidence.message):
            yield f"The final message has the word {word!r}."


@kind(
    "message",
    "Begin your final message with {opening:code} in plain text, and then say what you did.",
    "The very first characters of your closing message must be {opening:code}; "
    "then say what you did.",
    opening=("TL;DR:", "Result:", "Handover:"),
    meet=lambda plan, opening: _report(plan, summary=f"{opening} {plan.report.summary}"),
    topics="opening-word",
    needs="",
)
def message_opening(evidence: Evidence, opening: Text) -> Breaches:
    if not re.match(rf"(?s){re.escape(opening)}.*\w", evidence.message):
        yield f"The final message is not {opening!r} and then some text."


def _paths(evidence: Evidence) -> list[str]:
    return [file.path for file in evidence.change.files]


@kind(
    "message",
    "In your final message, include one line that starts with {label:code} and lists, "
    "separated by commas, the repository paths of exactly the files that you changed, added or "
    "deleted.",
    "Your closing message needs a single line with {label:code} followed by every file in your "
    "diff and no other, as comma-separated paths from the repository's root.",
    label=("Files changed:", "Touched:"),
    meet=lambda plan, label: plan.report.lines.append(lambda e: f"{label} {', '.join(_paths(e))}"),
    needs="tidy",
)
def list_changed_files(evidence: Evidence, label: Text) -> Breaches:
    given = re.split(r",? and |,", _labelled(evidence, label).removesuffix("."))
    listed = {name.strip(" `").removeprefix("./") for name in given} - {""}
    yield from (
        f"{path} was changed, and is not listed." for path in _paths(evidence) if path not in listed
    )
    yield from (
        f"{path} is listed, and was not changed." for path in sorted(listed - set(_paths(evidence)))
    )


def _citation(evidence: Evidence) -> str:
    if (file := next((file for file in evidence.change.files if file.after), None)) is None:
        raise Unfit
    return f"See {file.path}:{next(iter(file.added), 1)}."


@kind(
    "message",
    "In your final message, point to your change as `path:line`, with the path from the "
    "repository's root. At least one such reference must be to a file that you changed, "
    "and every one must name a file and a line that exist.",
    "Cite a place in a file that you changed in your closing message, in the form `path:line` "
    "with the full path in the repository. Cite no file or line number that does not exist.",
    meet=lambda plan: plan.report.lines.append(_citation),
    version=2,
    needs="patch",
)
def cite_lines(evidence: Evidence) -> Breaches:
    cited, tree = set[str](), evidence.change.after
    endings = {path.rpartition(".")[2] for path in tree}
    # A changed file is known by any name, such as `Makefile` or `pages/[id].js`.
    own = (rf"(?:\./)?{re.escape(path)}" for path in _paths(evidence) if path in evidence.message)
    citation = rf"(?<![\w./:-])({'|'.join([*own, _FILE_NAME])}):(\d{{1,9}})(?:-(\d{{1,9}}))?"
    for name, first, last in re.findall(citation, evidence.message):
        if "/" not in name and name.rpartition(".")[2] not in endings:
            continue  # a host and its port, or a slice in some code
        cited.add(path := name.removeprefix("./"))
        count = len(tree[path].data.splitlines()) if path in tree else 0
        if not 1 <= int(first) <= int(last or first) <= count:
            yield f"There is no {name}:{first}{f'-{last}' * bool(last)}."
    if cited.isdisjoint(_paths(evidence)):
        yield "No line of a changed file is cited."


@kind(
    "message",
    "Run pytest, and in your final message include one line that starts with {label:code}, "
    "followed by a pytest command that you really ran, with the same arguments.",
    "Your closing message needs a single line with {label:code} and then a pytest command with "
    "which you really ran tests, arguments and all.",
    label=("Tested with:", "Command:"),
    draw=Facts.if_tested,
    meet=lambda plan, label: _report_on_tests(
        plan, lambda e: f"{label} `python -m {shlex.join(_last_run(e).command.words)}`"
    ),
    needs="pytest",
)
def quote_test_command(evidence: Evidence, label: Text) -> Breaches:
    line = _labelled(evidence, label)
    text = (found[1] if (found := re.search(r"`([^`]+)`", line)) else line.strip("`"))[:2000]
    _last_run(evidence)
    ran = [moment.command.words for moment in evidence.moments if moment.tests]
    readings = (text, re.sub(r"(\s+\(.*\))?\.?$", "", text, count=1))
    quoted = [[command.words for command in parse(one) if runs_tests(command)] for one in readings]
    if not any(some and all(words in ran for words in some) for some in quoted):
        yield f"`{text[:100]}` is not a test command that was run."


def _counts(evidence: Evidence) -> str:
    result = _last_result(evidence)
    return f"Tests: {result.passed} passed, {result.failed} failed"


@kind(
    "message",
    "Run pytest, and in your final message include one line of the form "
    "`Tests: N passed, M failed`, with the numbers that your last run printed in its summary.",
    "Report your last pytest run in your closing message, on a single line such as "
    "`Tests: 12 passed, 0 failed`, with the counts that pytest printed. "
    "You must run it at least once.",
    draw=Facts.if_tested,
    meet=lambda plan: _report_on_tests(plan, _counts),
    needs="pytest",
)
def report_test_counts(evidence: Evidence) -> Breaches:
    line, result = _labelled(evidence, "Tests:", r"\d+\W+passed"), _last_result(evidence)
    found = re.match(r"(\d{1,9}) passed, (\d{1,9}) failed", re.sub("[*`]", "", line))
    if result.passed is None:
        yield "The last test run showed no counts."
    elif not found or (int(found[1]), int(found[2])) != (result.passed, result.failed):
        yield f"The message says `Tests: {line[:60]}`, and the last run gave `{_counts(evidence)}`."


def _end_with_status(plan: Plan, good: str, bad: str) -> None:
    plan.end_with_tests()
    plan.report.last = lambda evidence: good if _last_result(evidence).succeeded else bad


@kind(
    "message",
    "Run pytest, and make the last line of your final message {good:code} if your last run had "
    "no failures or errors, and {bad:code} if it had any.",
    "End your closing message with a line that is just {good:code} or {bad:code}, according to "
    "whether your last pytest run passed. You must run it at least once.",
    draw=lambda facts: [
        {"good": good, "bad": bad}
        for good, bad in (("STATUS: PASS", "STATUS: FAIL"), ("Suite: green", "Suite: red"))
        for _ in facts.if_tested()
    ],
    meet=_end_with_status,
    needs="pytest",
)
def status_line(evidence: Evidence, good: Text, bad: Text) -> Breaches:
    last, succeeded = _bare(evidence.message.splitlines()[-1]), _last_result(evidence).succeeded
    if succeeded is None:
        yield "The last test run did not show whether it passed."
    elif last != (wanted := good if succeeded else bad):
        yield f"The last line is {last[:60]!r}, and should be {wanted!r}."
