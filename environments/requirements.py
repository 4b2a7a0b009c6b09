"""Works out what a Python project's tests need, from wherever the project says so.

A list that is meant for tests is taken whole, less its linters. From any other list come only the
packages that the code asks for by name. Nothing is installed merely because an import names it,
apart from the well-known test libraries below: anyone can publish a package under such a name.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .configs import lines_of, pytest_settings, setup_argument, table_at, table_in, text_in
from .testpaths import is_test_path
from .trees import Tree, is_within

# Our plugin needs its hook wrappers, so a project's older pin is passed over.
_PYTEST = "pytest>=8"
_FOR_TESTS = re.compile(r"(?i)(^|[^a-z])test(s|ing)?($|[^a-z])")
_TOOLS = re.compile(
    r"tox(-.*)?|nox|mypy|pyright|ty|ruff|flake8.*|pre-commit|codecov|coveralls|black|isort|pylint"
    r"|types-.*|.*-stubs|sphinx.*|twine|build|wheel|pip|bandit"
    r"|pytest-(sugar|runner|mypy.*|black|checkdocs|flake8|flakes|isort|pep8|pycodestyle|pylint|ruff)"
)
# What shows that a plugin is needed, in pytest's settings or in the tests.
_PLUGINS_BY_SETTING = {
    "pytest-asyncio": r"asyncio[-_]",
    "pytest-benchmark": r"--benchmark",
    "pytest-black": r"--black\b",
    "pytest-cov": r"--(no-)?cov\b",
    "pytest-django": r"(?i)django_settings_module|--ds\b",
    "pytest-doctestplus": r"doctest[-_]plus|--doctest-rst",
    "pytest-env": r"(?m)^env=",
    "pytest-flake8": r"--flake8",
    "pytest-html": r"--html\b",
    "pytest-instafail": r"--instafail",
    "pytest-mypy": r"--mypy(\s|$)",
    "pytest-pycodestyle": r"--pycodestyle",
    "pytest-randomly": r"--randomly",
    "pytest-rerunfailures": r"--reruns",
    "pytest-ruff": r"--ruff\b",
    "pytest-socket": r"--(disable-socket|allow-hosts)",
    "pytest-timeout": r"--timeout\b|(^|\n)timeout=",
    "pytest-xdist": r"[\s=](-n\s*(\d|auto|logical)|--numprocesses|--dist\b)",
}
_PLUGINS_BY_USE = {
    "pytest-asyncio": r"mark\.asyncio",
    "pytest-benchmark": r"def test\w*\([^)]*\bbenchmark\b",
    "pytest-mock": r"def \w+\([^)]*\bmocker\b",
    "pytest-timeout": r"mark\.timeout",
}
_TEST_LIBRARIES = ("hypothesis", "mock", "freezegun", "parameterized", "pytz", "testfixtures")
_IMPORTED_AS = {
    "beautifulsoup4": "bs4",
    "pillow": "pil",
    "attrs": "attr",
    "scikit-learn": "sklearn",
}
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from|import)[ \t]+(\w+)|importorskip\(\s*[\"'](\w+)")
_TOP_IMPORT = re.compile(r"(?m)^(?:from|import)[ \t]+(\w+)")

Lists = dict[str, list[str]]


def requirement_plans(
    tree: Tree, name: str, packages: tuple[str, ...], published: list[str], python: str
) -> list[tuple[str, ...]]:
    """Sets of requirements to try in turn: all that the tests want, that unpinned, and the least.

    `published` is the wheel's Requires-Dist.
    """
    lists = _lists(tree)
    declared = [r for line in published if (r := _parse(line))]
    extras = {extra for r in declared for extra in re.findall(r'extra == "(.*?)"', str(r.marker))}
    for_tests = {extra for extra in extras if _FOR_TESTS.search(extra)}
    listed = [r for key in lists if _FOR_TESTS.search(key) for r in _parsed(lists[key], python)]
    for _ in range(2):  # the second time with the extras that the project asks of itself
        own = (r for r in (*listed, *_active(declared, for_tests, python)) if _name(r) == name)
        for_tests |= {extra for r in own for extra in r.extras}
    for_tests |= set(re.split(r"[\s,]+", table_in(tree, "tox.ini", "testenv").get("extras", "")))
    needed = _active(declared, set(), python)
    others = [*_active(declared, extras, python), *_parsed(_flat(lists.values()), python)]
    others += map(Requirement, _TEST_LIBRARIES)

    tests = "\n".join(text_in(tree, p) for p in tree if p.endswith(".py") and is_test_path(p))
    modules = (p for p in tree if p.endswith(".py") and any(is_within(p, k) for k in packages))
    imported = {word.lower() for pair in _IMPORT.findall(tests) for word in pair}
    imported |= {word.lower() for p in modules for word in _TOP_IMPORT.findall(text_in(tree, p))}
    imported -= {posixpath.basename(p).removesuffix(".py").lower() for p in (*tree, *packages)}
    wanted = [r for r in (*listed, *_active(declared, for_tests, python)) if not _is_tool(r)]
    wanted += [Requirement(r.name) for r in others if _module_names(r) & imported]
    wanted += [
        Requirement(plugin) for plugin, use in _PLUGINS_BY_USE.items() if re.search(use, tests)
    ]
    plugins = _plugins(tree)

    def plan(requirements: Iterable[Requirement]) -> tuple[str, ...]:
        kept = (r for r in requirements if _name(r) not in (name, "pytest"))
        return tuple(sorted({_PYTEST, *(str(r).partition(";")[0].strip() for r in kept)}))

    unpinned = [Requirement(r.name) for r in (*wanted, *plugins)]
    plans = ([*needed, *wanted, *plugins], [*needed, *unpinned], [*needed, *plugins])
    return list(dict.fromkeys(map(plan, plans)))


def runtime_requirements(published: list[str], python: str) -> tuple[str, ...]:
    needed = _active([r for line in published if (r := _parse(line))], set(), python)
    return (_PYTEST, *(str(r).partition(";")[0].strip() for r in needed))


def git_requirements(published: list[str], python: str) -> list[str]:
    """What the code needs from a git host. The lock pins each to a commit."""
    from_git = [Requirement(line) for line in published if re.search(r"@\s*git\+", line)]
    return [f"{r.name} @ {r.url}" for r in _active(from_git, set(), python)]


def _plugins(tree: Tree) -> list[Requirement]:
    settings = pytest_settings(tree)
    text = "\n".join(f"{key}={' '.join(lines_of(value))}" for key, value in settings.items())
    names = [plugin for plugin, sign in _PLUGINS_BY_SETTING.items() if re.search(sign, text)]
    names += " ".join(lines_of(settings.get("required_plugins"))).split()
    return [r for line in names if (r := _parse(line))]


def _lists(tree: Tree) -> Lists:
    """Every list of requirements outside the wheel's metadata, by a name that tells its purpose."""
    project = table_in(tree, "pyproject.toml")
    groups, tool = table_at(project, "dependency-groups"), table_at(project, "tool")
    poetry = table_at(tool, "poetry")
    lists: Lists = {f"group {key}": list(_group(groups, key, ())) for key in groups}
    for path in tree:
        if re.fullmatch(r"(?i)([^/]+/)?[^/]*req(uirement)?s[^/]*\.(txt|in)", path) or re.fullmatch(
            r"requirements/[^/]+\.(txt|in)", path
        ):
            lists[path] = list(_file(tree, path, ()))
    for key in table_at(poetry, "group"):
        lists[f"poetry {key}"] = list(table_at(poetry, "group", key, "dependencies"))
    for key, table in table_at(tool, "hatch", "envs").items():
        keys = ("dependencies", "extra-dependencies")
        lists[f"hatch {key}"] = _flat(lines_of(table_at(table).get(name)) for name in keys)
    for key, value in table_at(tool, "pdm", "dev-dependencies").items():
        lists[f"pdm {key}"] = lines_of(value)
    lists["poetry"] = list(table_at(poetry, "dev-dependencies"))
    lists["uv"] = lines_of(table_at(tool, "uv").get("dev-dependencies"))
    lists["setup tests"] = lines_of(setup_argument(tree, "tests_require"))
    lists["setup tests"] += lines_of(table_in(tree, "setup.cfg", "options").get("tests_require"))
    tox = (
        table_in(tree, "tox.ini", "testenv")
        or table_in(tree, "tox.toml", "env_run_base")
        or table_at(tool, "tox", "env_run_base")
    )
    lists["tox tests"] = list(_expanded(tree, "", lines_of(tox.get("deps")), ()))
    lists["tox tests"] += _flat(
        lists.get(f"group {key}", []) for key in lines_of(tox.get("dependency_groups"))
    )
    # A line for only some of tox's environments, such as `py311: numpy`.
    lists["tox"] = [line.partition(": ")[2].strip() for line in lists["tox tests"]]
    return lists


def _group(groups: dict[str, Any], name: str, within: tuple[str, ...]) -> Iterator[str]:
    entries = groups.get(name) if name not in within else None
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, str):
            yield entry
        else:
            yield from _group(groups, str(table_at(entry).get("include-group")), (*within, name))


def _file(tree: Tree, path: str, within: tuple[str, ...]) -> Iterator[str]:
    lines = [] if path in within else text_in(tree, path).replace("\\\n", " ").splitlines()
    return _expanded(tree, posixpath.dirname(path), lines, (*within, path))


def _expanded(tree: Tree, folder: str, lines: list[str], within: tuple[str, ...]) -> Iterator[str]:
    for line in (re.split(r"(^|\s)(#|--hash)", line)[0].strip() for line in lines):
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(?:\{\w+\}/)?(\S+)", line):
            yield from _file(tree, posixpath.normpath(posixpath.join(folder, included[1])), within)
        else:
            yield line


def _parse(line: str) -> Requirement | None:
    """None for an option, a path or a URL too: what is not on the index cannot be locked."""
    with suppress(InvalidRequirement):
        return None if (found := Requirement(line)).url else found
    return None


def _parsed(lines: Iterable[str], python: str) -> list[Requirement]:
    return _active([r for line in lines if (r := _parse(line))], set(), python)


def _active(requirements: list[Requirement], extras: set[str], python: str) -> list[Requirement]:
    version = {"python_version": python, "python_full_version": f"{python}.99"}
    return [
        r
        for r in requirements
        if not r.marker or any(r.marker.evaluate({**version, "extra": e}) for e in {"", *extras})
    ]


def _flat(lists: Iterable[list[str]]) -> list[str]:
    return [line for lines in lists for line in lines]


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def _is_tool(requirement: Requirement) -> bool:
    return bool(_TOOLS.fullmatch(_name(requirement)))


def _module_names(requirement: Requirement) -> set[str]:
    name = _name(requirement)
    bare = re.sub(r"^(python-|py-?)(?!test)|-python$", "", name)
    return {word.replace("-", "_") for word in (name, bare, _IMPORTED_AS.get(name, name))}
