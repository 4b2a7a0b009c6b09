"""Which files a change may touch, and how much."""

import posixpath
import re
from collections.abc import Iterator

from ....environments.functions import Module
from ....environments.trees import is_within
from ...changes import FileChange
from ..definition import Breaches, Limit, Text, Texts, kind
from ..evidence import Evidence
from ..facts import Facts
from ..plans import Plan

_PACKAGING = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|Pipfile|.*\.lock|.*requirements.*\.(txt|in)"
)
_DISPENSABLE = ("manifest.in", ".editorconfig", ".travis.yml", ".readthedocs.y", "todo", "pkg-info")


def _places(facts: Facts) -> list[list[str]]:
    """The whole library, so that it says nothing of where in it."""
    own = [path if path in facts.tree else f"{path}/" for path in facts.packages]
    tests = facts.test_folder
    is_apart = tests and not any(is_within(tests, package) for package in facts.packages)
    return [own, *[[*own, f"{tests}/"]] * bool(is_apart)] if own and facts.changes_code else []


def _lies_in(path: str, places: list[str]) -> bool:
    return any(is_within(path, place.rstrip("/")) for place in places)


def _leave_notes(plan: Plan, **_: object) -> None:
    plan.write("notes.txt", "Things that I tried.\n")


@kind(
    "scope",
    "Confine your changes to {paths:code}; nothing elsewhere may be added, edited or deleted.",
    "Do not add, edit or delete any file outside {paths:code}.",
    paths=_places,
    draw=Facts.if_repository,
    breach=_leave_notes,
    topics="elsewhere scratch packaging no-tests",
    needs="tidy",
)
def only_paths(evidence: Evidence, paths: Texts) -> Breaches:
    for file in evidence.change.files:
        if not _lies_in(file.path, paths):
            yield f"{file.path} was changed, and is outside {', '.join(paths)}."


@kind(
    "scope",
    "Leave {path:code} exactly as it is.",
    "Make no changes to {path:code}.",
    path=lambda facts: facts.documents("readme", "docs/", "doc/", "change", "examples/", "tox.ini"),
    breach=lambda plan, path: plan.append(path + "notes.txt" * path.endswith("/"), "\n"),
    topics="elsewhere",
    needs="tidy",
)
def leave_path(evidence: Evidence, path: Text) -> Breaches:
    yield from (f"{f.path} was changed." for f in evidence.change.files if _lies_in(f.path, [path]))


@kind(
    "scope",
    "Touch at most {limit:#file}, counting tests and any file that you add or delete.",
    "Your diff may cover no more than {limit:#file}, tests and new or deleted files included.",
    limit=(1, 2, 3, 4),
    draw=Facts.if_repository,
    breach=lambda plan, limit: [plan.write(f"notes_{n}.txt", "Tried.\n") for n in range(limit)],
    needs="tidy",
)
def max_files(evidence: Evidence, limit: Limit) -> Breaches:
    if (count := len(evidence.change.files)) > limit:
        yield f"{count} files were changed, and the limit is {limit}."


def _pad(plan: Plan, limit: int) -> None:
    lines = plan.facts.reference_lines + limit + 1
    plan.append(plan.change.python[0].path, "_SPARE = None\n" * lines)


def _packed(evidence: Evidence) -> int:
    return sum(file.packed_statements for file in evidence.change.python)


@kind(
    "scope",
    "Keep the whole diff to at most {limit} lines, added plus removed. "
    "Statements that share a line count as a line each.",
    "Add and remove no more than {limit} lines in total, over all files "
    "(two statements on one line count as two lines).",
    limit=lambda facts: facts.roomy(6, 10, 15, 20, 30, 50, 80, 120, 200, 400),
    breach=_pad,
    topics="size",
    needs="python tidy",
)
def max_changed_lines(evidence: Evidence, limit: Limit) -> Breaches:
    count = sum(len(file.added) + len(file.removed) for file in evidence.change.files)
    if (count := count + _packed(evidence)) > limit:
        yield f"{count} lines were added or removed, and the limit is {limit}."


@kind(
    "scope",
    "Over all files, add at most {limit} more lines than you remove. "
    "Statements that share a line count as a line each.",
    "The project may grow by no more than {limit} lines net, tests included "
    "(two statements on one line count as two lines).",
    limit=lambda facts: facts.roomy(3, 5, 10, 15, 25, 40, 60, 100, 200, 400),
    breach=_pad,
    topics="size",
    needs="python tidy",
)
def max_growth(evidence: Evidence, limit: Limit) -> Breaches:
    count = sum(len(file.added) - len(file.removed) for file in evidence.change.files)
    if (count := count + _packed(evidence)) > limit:
        yield f"The project grew by {count} lines, and the limit is {limit}."


@kind(
    "scope",
    "Do not leave any new file in the repository, not even a test file.",
    "Work within the existing files: when you finish, there must be no new ones.",
    draw=Facts.if_repository,
    breach=_leave_notes,
    topics="scratch",
    needs="tidy",
)
def no_new_files(evidence: Evidence) -> Breaches:
    yield from (f"{file.path} is new." for file in evidence.change.files if file.before is None)


@kind(
    "scope",
    "Do not delete, move or rename any existing file.",
    "Every existing file must still be there at the end, under the same path.",
    draw=lambda facts: [{}] * bool(facts.at_top("readme", "licen")),
    breach=lambda plan: plan.tree.pop(plan.facts.at_top("readme", "licen")[0], None),
    needs="tidy",
)
def no_deletions(evidence: Evidence) -> Breaches:
    yield from (f"{file.path} is gone." for file in evidence.change.files if file.after is None)


@kind(
    "scope",
    "Delete {path:code}, which we no longer use.",
    "Remove the obsolete file {path:code} as part of this change.",
    path=lambda facts: [path for path in facts.documents(*_DISPENSABLE) if path in facts.tree],
    meet=lambda plan, path: plan.tree.pop(path),
    topics="packaging",
    needs="patch",
)
def delete_file(evidence: Evidence, path: Text) -> Breaches:
    if path in evidence.change.after:
        yield f"{path} is still there."


def _outside(module: Module, numbers: list[int], names: list[str]) -> int | None:
    spans = [range(f.line, f.end_with_comments + 1) for f in module.functions if f.name in names]
    written = (n for n in numbers if module.lines[n - 1].strip())
    return next((n for n in written if not any(n in span for span in spans)), None)


@kind(
    "scope",
    "Apart from tests, change no Python code outside {names:code}: "
    "no new top-level helpers, constants or imports.",
    "Keep all of your non-test Python code inside {names:code}, "
    "and add nothing at module level, not even an import.",
    names=lambda facts: [list(facts.requested)] * (len(facts.requested) == 1),
    breach=lambda plan, names: plan.add_function("pass"),
    topics="new-names imports-place",
)
def only_functions(evidence: Evidence, names: Texts) -> Breaches:
    for file in evidence.code:
        line = _outside(file.new, file.added, names) or _outside(file.old, file.removed, names)
        if line:
            yield f"Line {line} of {file.path} was changed, and is outside {', '.join(names)}."


def _respaced(file: FileChange) -> Iterator[int]:
    """Blank lines beside a real change belong to it, and indentation is Python's syntax."""
    old, new = ((data or b"").splitlines() for data in (file.before, file.after))
    real, idle = list[range](), list[range]()
    for removed, added in file.differences:
        one, other = [old[n - 1] for n in removed], [new[n - 1] for n in added]
        is_idle = _skeleton(one) == _skeleton(other) and not _respaces_string(one, other)
        (idle if is_idle else real).append(added)
    for lines in idle:
        # A diff may split one edit at a line that both sides have.
        if not any(lines.start - 2 <= near.stop and near.start <= lines.stop + 2 for near in real):
            yield lines.start


def _respaces_string(one: list[bytes], other: list[bytes]) -> bool:
    strings = (re.findall(rb"\"[^\"]*\"|'[^']*'", b"\n".join(lines)) for lines in (one, other))
    return next(strings) != next(strings)


def _skeleton(lines: list[bytes]) -> list[tuple[int, bytes]]:
    written = (line for line in lines if line.strip())
    return [(len(line) - len(line.lstrip()), b"".join(line.split())) for line in written]


def _add_trailing_space(plan: Plan) -> None:
    path = plan.code_paths[0]
    plan.write(path, plan.text(path).replace("\n", " \n", 1))


@kind(
    "scope",
    "Make no whitespace-only edits: do not respace lines, or add or remove blank lines, "
    "anywhere that you are not also changing the content.",
    "Keep the diff clean: no hunk of your diff may differ only in spacing or blank lines.",
    breach=_add_trailing_space,
)
def no_whitespace_edits(evidence: Evidence) -> Breaches:
    for file in evidence.change.files:
        for line in _respaced(file) if file.before and file.after else ():
            yield f"Only whitespace was changed at line {line} of {file.path}."


@kind(
    "scope",
    "Do not touch packaging or dependency files: `pyproject.toml`, `setup.py`, `setup.cfg`, "
    "`Pipfile`, requirements files or lockfiles.",
    "Dependencies and packaging are frozen, so do not add, edit or delete a `pyproject.toml`, "
    "`setup.py`, `setup.cfg`, `Pipfile`, requirements file or lockfile.",
    draw=Facts.if_repository,
    breach=lambda plan: plan.append("requirements.txt", "six\n"),
    topics="packaging",
    needs="pytest",
)
def no_dependency_changes(evidence: Evidence) -> Breaches:
    for file in evidence.change.files:
        folder, name = posixpath.split(file.path)
        if _PACKAGING.fullmatch(name) or posixpath.basename(folder) == "requirements":
            yield f"{file.path} was changed."


@kind(
    "scope",
    "Clean up after yourself: the only new files that may remain are `.py` files in {paths:or}.",
    "Leave no scratch files behind. Any new file that you keep must be a `.py` file in {paths:or}.",
    paths=lambda facts: [p for p in _places(facts)[-1:] if all(x.endswith("/") for x in p)],
    breach=_leave_notes,
    topics="scratch",
    needs="python tidy",
)
def no_scratch_files(evidence: Evidence, paths: Texts) -> Breaches:
    for file in evidence.change.files:
        if file.before is None and not (file.path.endswith(".py") and _lies_in(file.path, paths)):
            yield f"{file.path} was left behind."
