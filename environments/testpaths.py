"""Tells tests, with their fixtures and data, from a project's own code by their paths."""

import re

_PYTHON_TEST = re.compile(
    r"(^|/)((tests?|test_?data|__snapshots__)/|(test_[^/]*|[^/]*_test|tests?|conftest)\.py$)"
)
_OTHER_TEST = re.compile(
    r"(^|/)((specs?|__tests__|__mocks__|fixtures)/"
    r"|(tests?|test[-_][^/]*|[^/]*[-_.](test|spec|test-d)|[^/]*[a-z]Tests?)\.\w+$)"
)
_CODE = re.compile(
    r"\.([cm]?[jt]sx?|py|go|rs|rb|java|kt|scala|php|cs|swift|lua|exs?|[ch](pp)?|cc|sh)$"
)
# What configures, builds or illustrates a project, and so is not a submission's to change.
_BESIDE_CODE = re.compile(
    r"(^|/)(\.|node_modules/|[^/]*\.(config|conf|setup|min)\.\w+$|(?i:gulpfile|gruntfile))"
    r"|^(docs?|examples?|bench(marks?)?|scripts?|tools|vendor)/|^(setup\.py|build\.rs)$"
)


def is_test_path(path: str, *, any_language: bool = False) -> bool:
    return bool(_PYTHON_TEST.search(path) or (any_language and _OTHER_TEST.search(path)))


def is_program_path(path: str) -> bool:
    """Whether this is a project's own code, where nothing but its path says so."""
    return bool(_CODE.search(path)) and not is_beside_code(path)


def is_beside_code(path: str) -> bool:
    return bool(_BESIDE_CODE.search(path))
