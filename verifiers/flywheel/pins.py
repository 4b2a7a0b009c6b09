"""Which tests an agent cannot read, and what they may pin that the task never stated."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ...environments.functions import Module, module_of, parse
from ...environments.guest.naming import is_private
from ...environments.messages import messages_in, words_in
from ...environments.trees import Tree, changed_paths
from ...warehouse.records import BaselineTest
from ..problems import Problem
from .places import functions_at, places_of
from .rewrites import Pin, reordered

_NAME = re.compile(rb"[A-Za-z_]\w*")
_READS_A_MESSAGE = re.compile(r"\bmatch\b|Regex|\.(args|message|msg|value|exception)\b|\bexcept\b")
_TEXT, _WORDS = re.compile(r"""(["'])(.+?)\1"""), re.compile(r"\w[\w ]{3,}\w")


def hidden_tests(problem: Problem) -> list[BaselineTest]:
    """With those that share a function with one that the start tree fails."""
    failing = set(problem.verifier.fail_to_pass)
    functions = {(t.path, t.line) for t in problem.required if t.test_id in failing}

    def is_hidden(test: BaselineTest) -> bool:
        path = test.test_id.partition("::")[0]
        if test.doctest is not None:
            examples = (line.strip() for line in test.doctest.splitlines() if ">>>" in line)
            return any(line.encode() not in _data(problem.start, path) for line in examples)
        return (test.path, test.line) in functions or test.path not in problem.start

    return [test for test in problem.required if is_hidden(test)]


def statements_of(problem: Problem, tests: Iterable[BaselineTest]) -> list[tuple[Module, ast.stmt]]:
    """Those of the tests' functions, and all else in their files that the start tree lacks."""
    found, lines = [], {(test.path, test.line) for test in tests}
    for path in sorted({path for path, _ in lines if path and path in problem.trusted}):
        module, seen = module_of(path, problem.trusted[path].data), _data(problem.start, path)
        original = module_of(path, problem.bench.tree[path].data).functions
        names = {function.name for function in original if (path, function.line) in lines}
        for function in module.functions:
            if function.name in names or module.text(function.node).encode() not in seen:
                found += [(module, node) for node in function.body]
        simple = (n for n in module.node.body if isinstance(n, ast.ImportFrom | ast.Assign))
        found += [(module, node) for node in simple if module.text(node).encode() not in seen]
    return [(m, node) for m, node in found if getattr(node, "module", "") != "__future__"]


def unknowable_pins(problem: Problem, tests: list[BaselineTest]) -> list[Pin]:
    """What the start tree does not have, so that no solver could have kept it."""
    start = problem.start_library
    changed = changed_paths(start, problem.reference)
    defined = {name for path in changed for name in _defined(path, _data(problem.reference, path))}
    names = [
        name
        for name in _unstated_names(problem, tests)
        if (is_private(name) and not _has_name(start, name))
        or (name in defined and not _has_name(problem.start, name))
    ]
    is_new_code = problem.task.kind != "repair"
    pins = [*(Pin("name", name) for name in names), *_messages(problem, tests, start, lacking=True)]
    return pins + list(orders(problem) if is_new_code else ())


def pins_against(problem: Problem, tests: list[BaselineTest], library: Tree) -> list[Pin]:
    """What may have made these tests fail on a solution."""
    names = (Pin("name", name) for name in _unstated_names(problem, tests) if is_private(name))
    return [*names, *_messages(problem, tests, library, lacking=False), *orders(problem)]


def _unstated_names(problem: Problem, tests: list[BaselineTest]) -> list[str]:
    """The reference's, in the lines of the tests' files that are hidden."""
    used = {name for line in _hidden_lines(problem, tests) for name in _NAME.findall(line)}
    used |= {
        re.sub(rb"^_[A-Za-z]\w*?(?=__)", b"", name) for name in used
    }  # as it was before mangling
    known = {*_NAME.findall(" ".join(problem.reference).encode())}
    for path in problem.bench.modules(problem.reference):
        known.update(_NAME.findall(problem.reference[path].data))
    stated = _NAME.findall(problem.verifier.statement.encode())
    return sorted(name.decode() for name in (used & known).difference(stated) if name.strip(b"_"))


def _messages(
    problem: Problem, tests: list[BaselineTest], other: Tree, *, lacking: bool
) -> Iterator[Pin]:
    """The unstated ones in the files that the other library has changed, or those that it lacks."""
    statement, given = _request(problem), _sought(problem, tests)[0]
    docs = [file.data for path, file in problem.start.items() if path.endswith((".md", ".rst"))]
    for path in changed_paths(other, problem.reference):
        mine, theirs = (_messages_of(tree, path) for tree in (problem.reference, other))
        for text in mine - theirs if lacking else mine:
            words = max(words_in(parse(text) or ast.Pass()), key=len, default="")
            is_stated = text in statement or (len(words) > 3 and words in statement)
            is_documented = len(words) > 15 and any(words.encode() in data for data in docs)
            is_given = any(all(part in text for part in parts) for parts in given)
            if not (is_stated or is_documented or is_given):
                yield Pin("message", text, path)


def wordings(problem: Problem, tests: list[BaselineTest]) -> list[Pin]:
    """For errors that the task's functions pass on, and do not word themselves."""
    given, unstated = _sought(problem, tests)
    if given or not unstated:
        return []
    docs = (file.data for path, file in problem.start.items() if path.endswith((".md", ".rst")))
    known = " ".join([_request(problem), *(data.decode(errors="replace") for data in docs)])
    # The docs may give a message with other values in it.
    texts = [part.split() for parts in unstated for part in parts]
    runs = (words[at : at + 3] for words in texts for at in range(len(words) - 2))
    if any(" ".join(run) in known for run in runs):
        return []
    return [Pin("wording", place.function, place.path) for place in places_of(problem)]


def _request(problem: Problem) -> str:
    return problem.verifier.statement.rpartition("\n---\n")[0] or problem.verifier.statement


def _sought(problem: Problem, tests: list[BaselineTest]) -> tuple[list[list[str]], list[list[str]]]:
    """The words of each text that hidden lines may look for in a message: given, and unstated.

    A statement may give no more of a message than the tests look for.
    """
    lines = [line.decode(errors="replace") for line in _hidden_lines(problem, tests)]
    given, unstated, statement = [], [], _request(problem)
    for line in lines if any(map(_READS_A_MESSAGE.search, lines)) else ():
        for parts in filter(None, (_WORDS.findall(text[2]) for text in _TEXT.finditer(line))):
            if _READS_A_MESSAGE.search(line) or " " in "".join(parts):
                (given if all(part in statement for part in parts) else unstated).append(parts)
    return given, unstated


def _hidden_lines(problem: Problem, tests: list[BaselineTest]) -> Iterator[bytes]:
    for path in sorted({test.path for test in tests if test.path}):
        seen = set(_data(problem.start, path).splitlines())
        yield from (line for line in _data(problem.trusted, path).splitlines() if line not in seen)


def _messages_of(tree: Tree, path: str) -> Counter[str]:
    functions = module_of(path, _data(tree, path)).functions if path.endswith(".py") else ()
    return Counter(text for function in functions for _, text in messages_in(function))


def orders(problem: Problem) -> Iterator[Pin]:
    for function in functions_at(problem.reference, places_of(problem)):
        if reordered([function], ties=False):
            yield Pin("order", function.name, function.module.path)


def _defined(path: str, source: bytes) -> Iterator[str]:
    """Classes, functions, methods and their parameters."""
    for function in module_of(path, source).functions if path.endswith(".py") else ():
        parameters = (n.arg for n in ast.walk(function.node.args) if isinstance(n, ast.arg))
        names = (*function.name.split("."), *(parameters if function.is_public else ()))
        yield from (name for name in names if not name.endswith("__"))


def _has_name(tree: Tree, name: str) -> bool:
    word = re.compile(rf"\b{name}\b".encode())
    return any(
        word.search(path.encode()) or (name.encode() in file.data and word.search(file.data))
        for path, file in tree.items()
    )


def _data(tree: Tree, path: str) -> bytes:
    return tree[path].data if path in tree else b""
