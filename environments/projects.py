"""Works out what a project is: its name, where its code lies and how its tests are run."""

import io
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from email.parser import BytesParser
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from ..warehouse.ids import digest
from .archives import Damaged, read_zip
from .configs import lines_of, setup_argument, table_in, text_in
from .copies import copy_test
from .extensions import COMPILED
from .installers import BuildError, uv
from .interpreters import PYTHON_VERSION, choose_python, find_python
from .leftovers import temporary_folder
from .licences import find_licence
from .recipes import Recipe
from .requirements import git_requirements, requirement_plans, runtime_requirements
from .sources import usable
from .suites import pytest_options
from .testpaths import is_program_path, is_test_path
from .tree_limits import BadTree
from .trees import File, Tree, is_within, write_tree

_BUILD_FILES = {"pyproject.toml", "setup.py"}
_MANIFESTS = (
    "requirements.txt",
    "Cargo.lock",
    "go.mod",
    "pom.xml",
    "Gemfile.lock",
    "composer.lock",
)
_NPM_INSTALL = "npm install --ignore-scripts --no-audit --no-fund"
# By the word in a package's test script.
_JAVASCRIPT_RUNNERS = {
    r"\bvitest\b": 'vitest run --reporter=junit --outputFile="$JUNIT_XML"',
    r"\b_?mocha\b": 'mocha {} --reporter xunit --reporter-option output="$JUNIT_XML"',
    r"\bnode --test\b": (
        'node --test --test-reporter=junit --test-reporter-destination="$JUNIT_XML" {}'
    ),
}


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    python: str
    packages: tuple[str, ...]
    licence: str | None
    plans: list[tuple[str, ...]]  # sets of requirements, the fullest first
    test_options: tuple[str, ...] = ()
    test_command: str | None = None
    setup: tuple[str, ...] = ()
    generated: Tree = field(default_factory=dict)  # added by the build, such as a version module
    metadata: Tree = field(default_factory=dict)  # for code that asks for its own version
    compiled: Tree = field(default_factory=dict)  # its extension modules
    build_command: str | None = None


@dataclass(frozen=True)
class Toolchain:
    """An image's Python, and how to have it build a wheel."""

    python: str
    build_wheel: Callable[[], Tree]


def is_python_project(tree: Tree, recipe: Recipe) -> bool:
    """Whether pytest runs its tests."""
    return not recipe.test_command and (
        "package.json" not in tree or bool(_BUILD_FILES & tree.keys())
    )


def inspect_project(
    tree: Tree, name: str, recipe: Recipe, added: Tree | None = None, tools: Toolchain | None = None
) -> Project:
    """`name` is for a project that gives itself none. `added` is what set-up put in its tree."""
    written, built = split_additions(tree, added or {})
    tree = {**written, **tree}
    for package in recipe.packages or ():
        if not any(is_within(path, package) for path in tree):
            raise BuildError(f"Its settings name the package {package!r}, which is not in its tree")
    if not is_python_project(tree, recipe):
        return _other_project(tree, name, recipe)
    python = tools.python if tools else choose_python(tree, recipe.python)
    build = tools.build_wheel if tools else partial(_build_wheel, tree, python)
    declares_build = any(
        table_in(tree, "pyproject.toml", key) for key in ("project", "build-system")
    )
    wheel = build() if declares_build or "setup.py" in tree else {}
    path = next((path for path in wheel if re.fullmatch(r"[^/]+\.dist-info/METADATA", path)), None)
    headers = BytesParser().parsebytes(wheel[path].data if path else b"", headersonly=True)
    name = canonicalize_name(headers["Name"] or name)
    packages, made = _packages_in_wheel(tree, wheel) if wheel else (_plain_packages(tree), {})
    generated, compiled = split_additions(tree, made)
    build_command = recipe.build_command or (usual_build(tree) if compiled else None)
    if not (packages := recipe.packages or packages):
        raise BuildError(
            "No Python package or module of its own was found. Name the root of a project, or "
            "give its `packages` or `test_command` in the settings"
        )
    published = [str(line) for line in headers.get_all("Requires-Dist") or ()]
    if recipe.test_requirements is None:
        plans = requirement_plans(tree, name, packages, published, python)
    else:
        plans = [(*runtime_requirements(published, python), *recipe.test_requirements)]
    extra = [*(recipe.extra_requirements or ())]
    extra += _build_requirements(tree) if build_command else ()
    extra += git_requirements(published, python) if recipe.git_hosts else ()
    claims = [c for c in headers.get_all("Classifier") or () if str(c).startswith("License ::")]
    claims += headers.get_all("License") or ()
    return Project(
        name=name,
        version=headers["Version"] or "",
        python=python,
        packages=packages,
        licence=find_licence(
            tree, recipe.licence or headers["License-Expression"], map(str, claims)
        ),
        plans=[(*plan, *extra) for plan in plans],
        test_options=(
            *pytest_options(tree, packages, recipe.doctests),
            *(recipe.test_options or ()),
        ),
        generated={**written, **generated},
        metadata={path: short_metadata(headers)} if path else {},
        compiled={**built, **compiled},
        build_command=build_command,
    )


def short_metadata(headers: Message) -> File:
    """Without the long description, which is a copy of the README."""
    lines = (f"{key}: {headers[key]}\n" for key in ("Metadata-Version", "Name", "Version"))
    return File("".join(lines).encode())


def split_additions(tree: Tree, found: Tree) -> tuple[Tree, Tree]:
    """Of the files that a build has added, those that join the tree, and the compiled modules.

    What repeats the library's code is dropped, since it would show every task's answer.
    """
    new = {path: file for path, file in usable(found).items() if path not in tree}
    compiled = {path: file for path, file in new.items() if COMPILED.search(path)}
    is_copy = copy_test(tree if new.keys() - compiled.keys() else {})

    def is_kept(path: str) -> bool:
        stem, suffix = posixpath.splitext(path)
        is_translated = suffix in (".c", ".cpp", ".h", ".html") and (
            f"{stem}.pyx" in tree or f"{stem}.py" in tree
        )
        return not (is_translated or suffix in (".o", ".a") or is_copy(new[path].data))

    return {path: new[path] for path in new if path not in compiled and is_kept(path)}, compiled


def usual_build(tree: Tree) -> str | None:
    """setuptools builds in place. Other back ends need a `build_command`."""
    if "setup.py" in tree:
        return "python setup.py -q build_ext --inplace"
    if table_in(tree, "pyproject.toml", "tool", "setuptools").get("ext-modules"):
        return "python -c 'import setuptools; setuptools.setup()' -q build_ext --inplace"
    return None


def _build_requirements(tree: Tree) -> list[str]:
    declared = lines_of(table_in(tree, "pyproject.toml", "build-system").get("requires"))
    return declared or ["setuptools"] * ("setup.py" in tree)


def dependencies_id(tree: Tree) -> str:
    """Of what the code needs in order to run, wherever that is declared. Tools do not count."""
    declared = {
        *lines_of(table_in(tree, "pyproject.toml", "project").get("dependencies")),
        *lines_of(table_in(tree, "setup.cfg", "options").get("install_requires")),
        *lines_of(setup_argument(tree, "install_requires")),
        *map(str, table_in(tree, "package.json", "dependencies").items()),
        *(
            str(item)
            for item in table_in(tree, "pyproject.toml", "tool", "poetry", "dependencies").items()
            if item[0] != "python"
        ),
    }
    return digest(*sorted(declared), *(text_in(tree, path) for path in _MANIFESTS))


def packages_at(tree: Tree, packages: tuple[str, ...]) -> tuple[str, ...]:
    """Where the same packages lie in another commit, which may be from before a move to `src/`."""
    found = []
    for package in packages:
        name = posixpath.basename(package).removesuffix(".py")
        places = [package, *(f"{top}{name}{end}" for top in ("", "src/") for end in ("", ".py"))]
        found += [p for p in places if any(is_within(path, p) for path in tree)][:1]
    return tuple(found)


def _other_project(tree: Tree, name: str, recipe: Recipe) -> Project:
    """One whose tests are run by a command. Without `packages`, its code is told by its paths."""
    manifest = table_in(tree, "package.json")
    licence = recipe.licence or manifest.get("license")
    return Project(
        name=canonicalize_name(str(manifest.get("name") or name).rpartition("/")[2]),
        version=str(manifest.get("version", "")),
        python=recipe.python or PYTHON_VERSION,
        packages=recipe.packages or (),
        licence=find_licence(tree, licence if isinstance(licence, str) else None, ()),
        plans=[("pytest", *(recipe.test_requirements or ()), *(recipe.extra_requirements or ()))],
        test_command=recipe.test_command or _javascript_command(tree),
        setup=recipe.setup if recipe.setup is not None else (_NPM_INSTALL,) * bool(manifest),
    )


def _javascript_command(tree: Tree) -> str:
    scripts = table_in(tree, "package.json", "scripts")
    names = sorted((name for name in scripts if name.startswith("test")), key=len)
    tools = table_in(tree, "package.json", "devDependencies")
    for script in (*(str(scripts[name]) for name in names), *tools.keys() & {"vitest"}):
        for word, command in _JAVASCRIPT_RUNNERS.items():
            if found := re.search(rf"{word}([^&|;]*)", script):
                own = re.sub(r"(--reporter|-R|--test-reporter)[ =]\S+|--bail|--watch", "", found[1])
                return " ".join(command.format(own).split())
    raise BuildError(
        "Its package.json runs neither mocha, vitest nor `node --test`. In the settings, give it "
        "a `test_command` that writes JUnit XML to $JUNIT_XML"
    )


def _build_wheel(tree: Tree, python: str) -> dict[str, File]:
    """From a copy. Reading the facts off a wheel works for any build back end."""
    with temporary_folder() as name:
        copy, out = Path(name, "source"), Path(name, "out")
        write_tree(tree, copy)
        # The copy has no history from which a back end could take its version.
        stand_in = {} if "PKG-INFO" in tree else {"SETUPTOOLS_SCM_PRETEND_VERSION": "9999"}
        options = ("--wheel", "--python", find_python(python) or python, "-o", out)
        uv("build", *options, copy, doing="Building a wheel", extra=stand_in)
        return wheel_files(next(out.glob("*.whl")).read_bytes())


def wheel_files(data: bytes) -> dict[str, File]:
    try:
        return read_zip(io.BytesIO(data))
    except (BadTree, Damaged) as error:
        raise BuildError(f"Its wheel cannot be unpacked, since {error}") from error


def _packages_in_wheel(tree: Tree, wheel: Tree) -> tuple[tuple[str, ...], Tree]:
    """The packages' places in the tree, and the files that the build added to them."""
    packages, generated = [], {}
    for top in sorted({path.split("/")[0] for path in wheel if path.endswith(".py")}):
        members = [path for path in wheel if path.split("/")[0] == top]
        prefix = _prefix_in(tree, members)
        if prefix is not None and not is_test_path(top if top.endswith(".py") else f"{top}/"):
            packages.append(prefix + top)
            generated |= {prefix + p: wheel[p] for p in members if prefix + p not in tree}
    for path in (path for path in wheel if "/" not in path and COMPILED.search(path)):
        generated |= {posixpath.join(posixpath.dirname(p), path): wheel[path] for p in packages[:1]}
    return tuple(packages), generated


def _prefix_in(tree: Tree, members: list[str]) -> str | None:
    """The folder of the tree in which a wheel's package lies, such as `src/`."""
    modules = [member for member in members if member.endswith(".py")]
    prefixes = {p[: -len(m)] for m in modules[:20] for p in tree if f"/{p}".endswith(f"/{m}")}
    ranked = sorted(prefixes, key=lambda p: (-sum(p + m in tree for m in modules), len(p), p))
    return ranked[0] if ranked else None


def importable_packages(tree: Tree) -> tuple[str, ...]:
    """With no wheel to ask: the folders that have an `__init__.py`, where projects keep them."""
    found = (re.fullmatch(r"((?:(?:src|lib|python)/)?\w+)/__init__\.py", path) for path in tree)
    folders = {f[1] for f in found if f and is_program_path(f[0]) and not is_test_path(f[0])}
    outermost = (name for name in folders if posixpath.dirname(name) not in folders)
    return tuple(sorted(outermost)) or _plain_packages(tree)


def _plain_packages(tree: Tree) -> tuple[str, ...]:
    """With no build to ask: the modules, and the folders of them, in `src/` or else at the top."""
    code = [p for p in tree if p.endswith(".py") and is_program_path(p) and not is_test_path(p)]
    depth = 2 if any(p.startswith("src/") for p in code) and "src/__init__.py" not in tree else 1
    inside = (path for path in code if depth == 1 or path.startswith("src/"))
    return tuple(sorted({"/".join(path.split("/")[:depth]) for path in inside} - {"noxfile.py"}))
