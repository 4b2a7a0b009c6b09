"""A pytest plugin that adds the library's doctests, and takes away what is no test of behaviour."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pytest
from _pytest.doctest import DoctestModule

# Their items check style or types. A right fix could fail them, and most need a cache or network.
_LINTERS = (
    *("pytest_black", "pytest_checkdocs", "pytest_flake8", "pytest_flakes", "pytest_isort"),
    *("pytest_mypy", "pytest_pycodestyle", "pytest_pydocstyle", "pytest_pylint", "pytest_ruff"),
)


class Collecting:
    def __init__(self, required: Collection[str], wanted: Collection[str], only: bool) -> None:
        """The `required` doctests run from trusted text, even if their file has no example left.

        If only some tests are `wanted`, their ids are given. With `only`, the files are named.
        """
        self._only = only
        self._wanted = {test_id.partition("::")[0] for test_id in wanted}
        self._required = {Path(test_id.partition("::")[0]).absolute() for test_id in required}

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        parser.addoption("--taskmill-doctests", action="append", default=[])
        parser.addoption("--taskmill-file", action="append", default=[])
        parser.addoption("--taskmill-no-doctests", action="store_true")

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        """Outcomes and coverage are gathered in this process, so xdist may not start others."""
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses, config.option.dist = 0, "no"
        if hasattr(config.option, "randomly_reorganize"):  # the order and the seed are ours
            config.option.randomly_reorganize = config.option.randomly_reset_seed = False
            config.option.randomly_seed = 0

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """pytest-timeout sets no timer. The limits are ours, and allow for a busy machine."""
        return True

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config = session.config
        if config.option.taskmill_file and not config.option.file_or_dir:
            files = (path for path in config.option.taskmill_file if Path(path).is_file())
            config.args[:] = [path for path in files if path in self._wanted or not self._wanted]
        self._places = [Path(place).absolute() for place in config.option.taskmill_doctests]
        if self._only:  # pytest would drop a named file for the folder that holds it
            return
        given = [Path(argument).absolute() for argument in config.args]
        config.args += [str(p) for p in self._places if not any(map(p.is_relative_to, given))]

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> Any:
        """Unlike --doctest-modules, this imports no script, and no module without examples."""
        is_module = file_path.suffix == ".py" and file_path.name != "__main__.py"
        is_wanted = is_module and any(map(file_path.is_relative_to, self._places))
        if is_wanted and (file_path in self._required or b">>> " in file_path.read_bytes()):
            return DoctestModule.from_parent(parent, path=file_path)
        return None

    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[Any]) -> None:
        items[:] = [
            item
            for item in items
            if type(item).__module__.partition(".")[0] not in _LINTERS
            and not (config.option.taskmill_no_doctests and hasattr(item, "dtest"))
        ]
