"""Finds the tests that pytest would pass over: unittest files with other names, and doctests."""

import posixpath
import re
from fnmatch import fnmatch

from .configs import lines_of, pytest_settings, text_in
from .testpaths import is_test_path
from .trees import Tree, is_within

_DEFAULT_FILES = ("test_*.py", "*_test.py")
_HOLDS_TESTS = re.compile(r"(?m)^(class \w+\(.*Test|(async )?def test)")
_HOLDS_EXAMPLES = re.compile(r"(?m)^\s+>>> ")


def pytest_options(tree: Tree, packages: tuple[str, ...], doctests: bool | None) -> tuple[str, ...]:
    """With `doctests` None, the library's docstrings are run if they hold examples."""
    settings, options = pytest_settings(tree), []
    modules = [path for path in tree if path.endswith(".py")]
    odd = {
        posixpath.basename(path)
        for path in modules
        if (is_test_path(path) or re.match(r"test\w*\.py", path))
        and not any(fnmatch(posixpath.basename(path), name) for name in _DEFAULT_FILES)
        and not path.endswith("conftest.py")
        and _HOLDS_TESTS.search(text_in(tree, path))
    }
    if odd and "python_files" not in settings:
        options += ["-o", f"python_files={' '.join((*_DEFAULT_FILES, *sorted(odd)))}"]
    if doctests is False:
        return (*options, "--taskmill-no-doctests")
    if "--doctest-modules" not in " ".join(lines_of(settings.get("addopts"))):
        options += [
            f"--taskmill-doctests={package}"
            for package in packages
            if any(
                _HOLDS_EXAMPLES.search(text_in(tree, p)) for p in modules if is_within(p, package)
            )
        ]
    return tuple(options)
