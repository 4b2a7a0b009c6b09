"""Works out what a Python project is: its name, its packages and what its tests need."""

import re
import tempfile
import tomllib
import zipfile
from dataclasses import dataclass
from email.parser import BytesParser
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .installers import BuildError, uv
from .runtimes import base_python
from .trees import File, Tree, write_tree

_TEST_GROUPS = ("test", "tests", "testing")
_PYTEST_FILES = ("pyproject.toml", "pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg")
# Listed beside the test dependencies by many projects, but never imported by a test.
_TOOLS = frozenset(("tox", "nox", "mypy", "ruff", "flake8", "pre-commit", "codecov", "coveralls"))
_TEST_PATH = re.compile(
    r"(^|/)((tests?|test_?data|__snapshots__)/|(test_[^/]*|[^/]*_test|tests|conftest)\.py$)"
)


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    packages: tuple[str, ...]
    requirements: tuple[str, ...]
    generated: Tree  # files that the build adds to the packages, such as a version module
    metadata: Tree  # the .dist-info folder, for code that asks for its own version


def inspect_project(tree: Tree) -> Project:
    """Build a wheel from a copy and read the facts off that, which works for any build back end."""
    if not {"pyproject.toml", "setup.py"} & tree.keys():
        raise BuildError("It has no pyproject.toml or setup.py; name the root of a Python project")
    wheel = _build_wheel(tree)
    path = next(path for path in wheel if re.fullmatch(r"[^/]+\.dist-info/METADATA", path))
    headers = BytesParser().parsebytes(wheel[path].data, headersonly=True)
    name = canonicalize_name(headers["Name"])
    packages, generated = [], {}
    for top in sorted({path.split("/")[0] for path in wheel if path.endswith(".py")}):
        members = [path for path in wheel if path.split("/")[0] == top]
        prefix = _prefix_in(tree, members)
        if prefix is not None and not is_test_path(top if top.endswith(".py") else f"{top}/"):
            packages.append(prefix + top)
            generated |= {prefix + p: wheel[p] for p in members if prefix + p not in tree}
    if not packages:
        raise BuildError("Its wheel holds no Python module that is also in its source tree")
    requirements = _test_requirements(tree, name, headers.get_all("Requires-Dist") or [])
    # Only the headers: the long description is a copy of the README.
    summary = "".join(f"{key}: {headers[key]}\n" for key in ("Metadata-Version", "Name", "Version"))
    metadata = {path: File(summary.encode())}
    return Project(name, headers["Version"], tuple(packages), requirements, generated, metadata)


def is_test_path(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def _build_wheel(tree: Tree) -> dict[str, File]:
    with tempfile.TemporaryDirectory(prefix="taskmill-") as name:
        copy, out = Path(name, "source"), Path(name, "out")
        write_tree(tree, copy)
        uv("build", "--wheel", "--python", base_python(), "-o", out, copy, doing="Building a wheel")
        with zipfile.ZipFile(next(out.glob("*.whl"))) as wheel:
            return {path: File(wheel.read(path)) for path in wheel.namelist() if path[-1] != "/"}


def _prefix_in(tree: Tree, members: list[str]) -> str | None:
    """The folder of the tree in which a wheel's package lies, such as `src/`."""
    modules = [member for member in members if member.endswith(".py")]
    prefixes = {p[: -len(m)] for m in modules[:20] for p in tree if f"/{p}".endswith(f"/{m}")}
    ranked = sorted(prefixes, key=lambda p: (-sum(p + m in tree for m in modules), len(p), p))
    return ranked[0] if ranked else None


def _test_requirements(tree: Tree, name: str, declared: list[str]) -> tuple[str, ...]:
    try:
        pyproject = tomllib.loads(tree.get("pyproject.toml", File(b"")).data.decode("utf-8-sig"))
        groups = pyproject.get("dependency-groups", {})
        grouped = [Requirement(line) for group in _TEST_GROUPS for line in _group(groups, group)]
        published = [Requirement(line) for line in declared]
    except (InvalidRequirement, ValueError, RecursionError) as error:
        raise BuildError(f"Its dependencies cannot be read: {error}") from error
    wanted = [r for r in grouped if canonicalize_name(r.name) not in _TOOLS] + published
    extras = {"", *_TEST_GROUPS}
    lines = {"pytest"}
    for _ in range(2):  # the second time with the extras that the project asks of itself
        for requirement in wanted:
            marker = requirement.marker
            if marker and not any(marker.evaluate({"extra": extra}) for extra in extras):
                continue
            if canonicalize_name(requirement.name) == name:
                extras |= requirement.extras
            elif "extra" not in str(marker) or canonicalize_name(requirement.name) not in _TOOLS:
                lines.add(str(requirement).partition(";")[0].strip())
    if any(_options_use_coverage(tree[path].data) for path in _PYTEST_FILES if path in tree):
        lines.add("pytest-cov")
    return tuple(sorted(lines))


def _group(groups: dict[str, list[Any]], name: str) -> list[str]:
    lines = []
    for entry in groups.get(name, []):
        lines += [entry] if isinstance(entry, str) else _group(groups, entry["include-group"])
    return lines


def _options_use_coverage(config: bytes) -> bool:
    return bool(re.search(rb"(?m)^addopts\b(.*\r?\n[ \t])*.*--cov", config))
