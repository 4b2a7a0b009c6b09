"""The kind of work that well-known programs do."""

import re

from ..warehouse.records import Label
from .effects import git_call, word_set
from .shell import HARMLESS, interpreted, operands
from .shell_syntax import Command

SILENT = HARMLESS | word_set("source . sleep clear kill pkill chmod trap")
# Each rewrites files unless it is told only to check.
FORMATTERS = word_set("black isort rustfmt ruff prettier eslint gofmt autopep8 yapf clang-format")

_REWRITES_UNASKED = word_set("black isort rustfmt")
_REWRITE = word_set("--fix --write -w -i --in-place format fmt")
_CHECK = word_set("--check --check-only --diff --dry-run --stat")
_PROGRAMS: dict[Label, frozenset[str]] = {
    "test": word_set(
        "pytest py.test unittest doctest nose nose2 nosetests tox nox trial jest vitest mocha ava "
        "karma jasmine tap rspec phpunit ctest bats prove flake8 pylint pyflakes pycodestyle mypy "
        "pyright pre-commit rubocop shellcheck golangci-lint py_compile compileall"
    ),
    "build": word_set(
        "gcc g++ cc c++ clang clang++ javac rustc tsc cmake ninja meson configure autoreconf "
        "cython cythonize build venv virtualenv ensurepip webpack sphinx-build"
    ),
    "edit": word_set("patch apply_patch mkdir"),
    "explore": word_set("pydoc json.tool site http.server"),
}
# What these do depends on their verb. With none of the verbs below, they build.
_TOOLS = word_set(
    "make just rake npm yarn pnpm bun cargo go mvn mvnw gradle gradlew sbt bazel dotnet swift mix "
    "composer bundle gem pip uv poetry pdm hatch conda mamba micromamba apt apt-get apk setup.py "
    "manage.py django django-admin"
)
_VERBS: dict[Label, re.Pattern[str]] = {
    "test": re.compile(r"(tests?|check|lint|spec)([-_:].*)?|t|verify|vet|clippy|nextest|jest"),
    "edit": re.compile("fmt|format|makemigrations"),
    "explore": re.compile("list|ls|show|freeze|info|view|search|tree|env|version|help|activate"),
}
_GIT: dict[Label, frozenset[str]] = {
    "commit": word_set("add commit branch switch tag push config init"),
    "edit": word_set("checkout restore apply am stash rm mv clean revert cherry-pick merge rebase"),
}


def known_label(command: Command) -> Label | None:
    name, words = command.name, command.arguments
    if name == "python" and (run := interpreted(command))[0] == "file":
        name, words = run[1][0].rpartition("/")[2], run[1][1:]
    if words in (["--version"], ["-V"], ["--help"]):
        return "explore"
    if name == "git":
        return _git_label(command)
    if name in FORMATTERS:
        rewrites = name in _REWRITES_UNASKED or _REWRITE.intersection(words)
        return "edit" if rewrites and not _CHECK.intersection(words) else "test"
    if name in _TOOLS:
        return _tool_label(name, words)
    return _look_up(name, _PROGRAMS)


def _tool_label(name: str, words: list[str]) -> Label:
    given = operands(words, "-C -f --prefix --filter")
    for verb in given:
        if verb in ("install", "add", "i", "get", "uninstall") and name not in ("make", "mvn"):
            break
        for label, pattern in _VERBS.items():
            if pattern.fullmatch(verb.rpartition(":")[2]) or pattern.fullmatch(verb):
                return "test" if label == "edit" and _CHECK.intersection(words) else label
    return "test" if name in ("go", "cargo", "dotnet") and given[:1] == ["run"] else "build"


def _git_label(command: Command) -> Label:
    verb, words, _ = git_call(command)
    options, given = set(words), operands(words)
    if verb == "checkout":
        files = "--" in options or len(given) > 1 or any(re.search(r"\.\w*$|/$", w) for w in given)
        return "edit" if files and not options & {"-b", "-B"} else "commit"
    if verb == "reset":
        return "edit" if "--hard" in options else "commit"
    if verb in ("restore", "rm") and options & {"--staged", "--cached"}:
        return "commit"
    lists = verb in ("branch", "tag") and (not given or options & {"-l", "--list", "--contains"})
    looks = verb == "stash" and given[:1] in (["list"], ["show"])
    if lists or looks or (verb == "config" and len(given) < 2) or options & _CHECK:
        return "explore"
    return _look_up(verb, _GIT) or "explore"


def _look_up(word: str, table: dict[Label, frozenset[str]]) -> Label | None:
    return next((label for label, known in table.items() if word in known), None)
