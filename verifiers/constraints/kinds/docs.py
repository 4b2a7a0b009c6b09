"""Docstrings, comments, the changelog and the version."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from ....environments.functions import Edit, Function, Module, first_line
from ....environments.trees import File
from ...changes import comments
from ..definition import Breaches, Parameters, Text, Texts, kind
from ..evidence import Evidence
from ..facts import Facts
from ..novelty import where
from ..plans import Plan, Unfit

_VERSION = r"""(?m)^(?:__version__|version)\b[^\n"']*=\s*["']({})["']"""
_BULLET = re.compile(r"\s*[-*+] +\S")
_UNDERLINE = re.compile(r"\s*([-=~^#*+])\1{2,}\s*")
_HEADER_LINES = 5


def _comment_on(plan: Plan, text: str) -> None:
    plan.append(plan.edited_path, f"{text}\n")


def _add_sections(sections: list[str], function: Function) -> Iterator[Edit]:
    module, first = function.module, function.node.body[0]
    indent = module.indent(first).decode()
    text = "".join(f"\n\n{indent}{name}\n{indent}    See the code." for name in sections)
    text = f"{text}\n{indent}".replace("\n", module.newline.decode())
    if first.lineno == function.node.lineno:
        raise Unfit
    if ast.get_docstring(function.node) is None:
        at = module.replace_lines(first_line(first), first_line(first)).start
        yield Edit(at, at, f'{indent}"""Do its work.{text}"""'.encode() + module.newline)
    elif (old := module.text(first)).endswith(('"""', "'''")):
        yield module.replace(first, old[:-3].rstrip() + text + old[-3:])
    else:
        raise Unfit


@kind(
    "docs",
    "Outside the tests, the docstring of every top-level function or method that you add or edit "
    "must have {sections:code} at the start of a line, followed by some text.",
    "Document each top-level function or method that you touch in non-test code: its docstring "
    "needs a filled-in section under {sections:code}.",
    sections=(["Returns:"], ["Args:", "Returns:"], ["Notes:"], ["Changed:"]),
    meet=lambda plan, sections: plan.edit_functions(partial(_add_sections, sections)),
    breach=lambda plan, sections: plan.add_function("pass"),
    topics="docstrings",
)
def docstring_sections(evidence: Evidence, sections: Texts) -> Breaches:
    headings = "|".join(map(re.escape, sections))
    for function in evidence.functions:
        text = ast.get_docstring(function.node) or ""
        for name in sections:
            if not re.search(rf"(?m)^[ \t]*{re.escape(name)}\s*+(?!{headings}|\w+:$)\S", text):
                yield f"{where(function)} has no `{name}` section with text in its docstring."


def _docstrings(module: Module) -> Counter[tuple[str, str]]:
    holders = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    nodes = (node for node in ast.walk(module.node) if isinstance(node, holders))
    texts = ((getattr(node, "name", "the module"), ast.get_docstring(node)) for node in nodes)
    return Counter((name, text) for name, text in texts if text)


def _reword_docstring(plan: Plan) -> None:
    for path in plan.facts.modules:
        if '"""' in plan.text(path):
            return plan.write(path, plan.text(path).replace('"""', '"""Note. ', 1))
    raise Unfit


@kind(
    "docs",
    "Leave every existing docstring word for word as it is.",
    "Do not edit or remove any docstring that is already there.",
    breach=_reword_docstring,
    topics="docstrings",
)
def keep_docstrings(evidence: Evidence) -> Breaches:
    for file in evidence.python:
        for name, _ in _docstrings(file.old) - _docstrings(file.new):
            yield f"The docstring of {name} in {file.path} was changed or removed."


def _comments(module: Module) -> Counter[str]:
    return Counter(text for _, text in comments(module))


@kind(
    "docs",
    "Do not add or reword any `#` comment in a Python file.",
    "Let the code speak for itself: write no new `#` comments in Python files, and reword none.",
    breach=lambda plan: _comment_on(plan, "# This is the fix."),
    topics="comment-ban comment-text",
)
def no_new_comments(evidence: Evidence) -> Breaches:
    for file in evidence.python:
        new = _comments(file.new) - _comments(file.old)
        yield from (f"{file.path} has the new comment {text!r}." for text in new)


def _drop_comment(plan: Plan) -> None:
    for path in plan.facts.modules:
        module = Module(path, plan.tree[path].data)
        for line, text in comments(module):
            if text.encode() in plan.facts.tree[path].data and line > 2:
                lines = [*module.lines]
                lines[line - 1] = lines[line - 1].replace(text.encode(), b"")
                return plan.write(path, b"".join(lines).decode())
    raise Unfit


@kind(
    "docs",
    "Keep every existing `#` comment in the Python files, word for word.",
    "Do not delete or reword any `#` comment that a Python file already has.",
    breach=_drop_comment,
    topics="comment-ban",
)
def keep_comments(evidence: Evidence) -> Breaches:
    for file in evidence.python:
        now = _comments(file.new)
        for text, count in (_comments(file.old) - now).items():
            # Another comment may have been put on its line.
            if sum(n for other, n in now.items() if other.startswith(f"{text}  #")) < count:
                yield f"{file.path} has lost the comment {text!r}."


def _add_marker(marker: str, function: Function) -> Iterator[Edit]:
    module, first = function.module, (function.body or function.node.body)[0]
    at = module.replace_lines(first_line(first), first_line(first)).start
    yield Edit(at, at, module.indent(first) + marker.encode() + module.newline)


@kind(
    "docs",
    "Put the comment {marker:code} inside every top-level function or method that you add or edit "
    "outside the tests.",
    "Mark each top-level function or method that you touch in non-test code with a "
    "{marker:code} comment in its body.",
    marker=("# changed", "# needs review", "# audit: edited", "# touched in this patch"),
    meet=lambda plan, marker: plan.edit_functions(partial(_add_marker, marker)),
)
def marker_comment(evidence: Evidence, marker: Text) -> Breaches:
    whole = re.compile(rf"{re.escape(marker)}(?![\w-])")
    for function in evidence.functions:
        marked = {line for line, text in comments(function.module) if whole.search(text)}
        if marked.isdisjoint(range(function.node.lineno, function.end_with_comments + 1)):
            yield f"{where(function)} lacks the comment {marker!r}."


@kind(
    "docs",
    "Leave no new `TODO`, `FIXME` or `XXX` in any file.",
    "Finish what you start: do not add the word `TODO`, `FIXME` or `XXX` to any file.",
    breach=lambda plan: _comment_on(plan, "# TODO: tidy this up."),
    topics="comment-text",
    needs="tidy",
)
def no_todo(evidence: Evidence) -> Breaches:
    for file in evidence.change.files:
        old, new = (
            Counter(re.findall(rb"\b(?:TODO|FIXME|XXX)\b", data or b""))
            for data in (file.before, file.after)
        )
        yield from (f"{file.path} has a new {word.decode()}." for word in new - old)


def _changelogs(facts: Facts) -> list[Parameters]:
    """Not one that a tool writes, since its own text would forbid the entry."""
    found = facts.documents("change", "history", "news")
    path = next(iter(found), "CHANGELOG.md")
    text = facts.text(path).lower()
    is_plain = len(found) < 2 and not path.endswith("/") and "towncrier" not in text
    if not (is_plain and facts.is_repository and facts.changes_code):
        return []
    headings = (
        name for name in ("Unreleased", "Next release", "Pending") if name.lower() not in text
    )
    return [{"path": path, "heading": heading} for heading in headings]


def _add_entry(plan: Plan, path: str, heading: str) -> None:
    title = f"## {heading}" if path.endswith(".md") else f"{heading}\n{'=' * len(heading)}"
    plan.write(path, f"{title}\n\n- Correct the reported behaviour.\n\n{plan.text(path)}")


@kind(
    "docs",
    "Add a heading {heading:code} to {path:code} (create the file if need be), "
    "with a bullet point under it that describes your change.",
    "Record your change in {path:code}, creating it if it is missing, "
    "as a bullet point under a new heading {heading:code}.",
    draw=_changelogs,
    meet=_add_entry,
    needs="patch",
)
def changelog_entry(evidence: Evidence, path: Text, heading: Text) -> Breaches:
    file = next((file for file in evidence.change.files if file.path == path), None)
    if file is None or file.after is None:
        yield f"{path} has no new entry."
        return
    lines = [line.decode("utf-8-sig", "replace") for line in file.after.splitlines()]
    # It may be dressed in markup, a version or a date.
    titles = (re.sub(r"[\W\d_]+", " ", line).strip().lower() for line in lines)
    start = next((n for n, title in enumerate(titles) if title == heading.lower()), None)
    if start is None:
        yield f"{path} has no heading {heading!r}."
        return
    for number, line in enumerate(lines[start + 1 :], start + 2):
        if _BULLET.match(line) and number in file.added:
            return
        if number not in file.added and line.strip() and not _UNDERLINE.fullmatch(line):
            break  # an older section
    yield f"There is no new bullet point under {heading!r} in {path}."


def _versions(facts: Facts) -> list[Parameters]:
    """Only where one place holds it, so that there is no doubt, and no tool writes that."""
    pattern = _VERSION.format(r"\d+\.\d+\.\d+")
    places = ("pyproject.toml", *facts.modules)
    found = [(path, old) for path in places for old in re.findall(pattern, facts.text(path))]
    if len(found) != 1 or not facts.changes_code or "generated" in facts.text(found[0][0])[:300]:
        return []
    start, _, last = found[0][1].rpartition(".")
    return [{"path": found[0][0], "old": found[0][1], "new": f"{start}.{int(last) + 1}"}]


def _bump(plan: Plan, path: str, old: str, new: str) -> None:
    pattern = _VERSION.format(re.escape(old))
    plan.write(path, re.sub(pattern, lambda found: found[0].replace(old, new), plan.text(path)))


@kind(
    "docs",
    "Bump the version in {path:code} from {old} to {new}.",
    "This goes out as a patch release, so change the version {old} in {path:code} to {new}.",
    draw=_versions,
    meet=_bump,
)
def bump_version(evidence: Evidence, path: Text, old: Text, new: Text) -> Breaches:
    text = evidence.change.after.get(path, File(b"")).data.decode(errors="replace")
    has_old, has_new = (re.search(_VERSION.format(re.escape(v)), text) for v in (old, new))
    if has_old or not has_new:
        yield f"The version in {path} is not {new}."


def _add_headers(plan: Plan, header: str) -> None:
    for path in plan.code_paths:
        lines = plan.text(path).splitlines(keepends=True)
        kept = sum(bool(re.match(r"#!|#.*coding[:=]|\ufeff", line)) for line in lines[:2])
        plan.write(path, "".join([*lines[:kept], f"{header}\n", *lines[kept:]]))


@kind(
    "docs",
    f"Put the line {{header:code}} within the first {_HEADER_LINES} lines of every Python file "
    "that you add or edit outside the tests.",
    "Every non-test Python file that you touch must have {header:code} as a line of its own, "
    f"no further down than line {_HEADER_LINES}.",
    header=("# Modified from the released version.", "# Status: patched", "# Review: pending"),
    meet=_add_headers,
)
def file_header(evidence: Evidence, header: Text) -> Breaches:
    for file in (file for file in evidence.code if file.after is not None):
        lines = (file.after or b"").decode("utf-8-sig", "replace").splitlines()[:_HEADER_LINES]
        if header not in map(str.strip, lines):
            yield f"{file.path} lacks the line {header!r} at its top."
