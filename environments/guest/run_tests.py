"""The job that runs the repository's tests, and the pytest plugin that reports on them."""

from __future__ import annotations

import doctest
import gc
import importlib.util
import inspect
import os
import random
import sys
from collections.abc import Callable, Generator
from pathlib import Path
from time import monotonic
from typing import Any, NoReturn

import pytest

from .collecting import Collecting
from .controls import Controls
from .supervisor import Emit, Event, Prepare

# Later entries win over earlier ones among the reports of one test.
_OUTCOMES = ("passed", "xpassed", "xfailed", "skipped", "failed")


def run(job: Event, emit: Emit) -> None:
    _run_pytest(job, emit, _Reporter(job, emit))


def load(job: Event, ready: Callable[[Prepare], NoReturn]) -> None:
    """Collect the job's tests. Each later job runs some of them."""
    _run_pytest(job, lambda _: None, _Collected(job, ready))


def _run_pytest(job: Event, emit: Emit, reporter: _Reporter) -> None:
    collecting = Collecting(job["doctests"] or (), job["limits"] or (), bool(job["only"]))
    plugins: list[object] = [reporter, collecting]
    if job["trace"]:
        from .covering import Coverage

        plugins.append(Coverage(job["sources"], emit))
    if job["record"]:
        from .recording import Recorder

        plugins.append(Recorder(job["sources"], emit))
    if job["stall"] is not None:
        from .unsteady import Unsteady

        plugins.append(Unsteady(job["stall"], emit))
    if job["controls"]:
        plugins.append(Controls(job["controls"], job["library"], emit))
    if job["doctests"] is not None:
        _trust_doctests(job["doctests"], job["sources"])
    _order_set_parameters()
    random.seed(job["seed"])
    arguments = [
        "--rootdir=.",
        "--assert=plain",
        "--capture=no",
        "--maxfail=0",
        "--continue-on-collection-errors",
        f"--tb={'line' if job['describe'] else 'no'}",
        "-q",
        # Turned off, the cache would take its settings and its fixture with it.
        *("-o", f"cache_dir={os.environ['TMPDIR']}/pytest-cache", "--cache-clear"),
        *job["options"],
        *(["--no-cov"] if importlib.util.find_spec("pytest_cov") else []),
    ]
    emit({"limit": job["loading"]})
    emit({"status": int(pytest.main(arguments, plugins=plugins))})
    if job["describe"]:
        emit({"modules": _warm_modules()})


class _Reporter:
    def __init__(self, job: Event, emit: Emit) -> None:
        self._job, self._emit = job, emit
        self._limits: dict[str, float] | None = job["limits"]
        self._files = {test_id.partition("::")[0] for test_id in self._limits or job["only"]}
        parts = (test_id.partition("::")[2] for test_id in self._limits or ())
        self._names = {name for part in parts for name in part.partition("[")[0].split("::")}
        self._root, self._began = Path.cwd(), monotonic()
        self._outcome, self._seconds, self._called = "passed", 0.0, False
        self._place: Event = {}

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if (self._limits is None and not self._files) or collection_path.is_dir():
            return None
        return os.path.relpath(collection_path, self._root) not in self._files or None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str) -> list[Any] | None:
        """Expanding the parameters of tests that will not run is most of collection's cost."""
        return None if self._limits is None or name in self._names else []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._limits is not None:
            items[:] = [item for item in items if item.nodeid in self._limits]
        elif self._files:
            items[:] = [item for item in items if item.nodeid.partition("::")[0] in self._files]
        if self._job["reverse"]:
            items.reverse()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed or (report.skipped and self._job["describe"]):
            failure = {"uncollected": report.nodeid, "message": _last_words(report)}
            self._emit({**failure, "limit": self._job["loading"]})

    def pytest_collection_finish(self) -> None:
        if self._job["describe"]:
            self._emit({"loaded": monotonic() - self._began})

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._outcome, self._seconds, self._called = "passed", 0.0, False
        place = self._place = self._describe(item) if self._job["describe"] else {}
        if not self._job["describe"]:  # nobody reads the traceback, and it is slow to format
            item.repr_failure = lambda *_, **__: ""  # pyright: ignore[reportAttributeAccessIssue]
        limit = (self._limits or {}).get(item.nodeid, self._job["seconds"])
        self._emit({"started": item.nodeid, "limit": limit})
        random.seed(self._job["seed"])  # so that no test's draws depend on which others ran
        result = yield
        outcome = "skipped" if self._outcome == "passed" and not self._called else self._outcome
        self._emit({"test": item.nodeid, "outcome": outcome, "seconds": self._seconds, **place})
        return result

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome: str = report.outcome
        if hasattr(report, "wasxfail") and not report.failed:
            outcome = "xpassed" if report.passed else "xfailed"
        if outcome == "skipped" and hasattr(report, "context"):
            return  # one skipped subtest leaves the test itself running
        if outcome == "skipped" and self._job["describe"]:
            self._place["detail"] = _last_words(report)
        self._called |= report.when == "call"
        self._seconds += report.duration
        self._outcome = max(self._outcome, outcome, key=_severity)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        gc.freeze()  # pytest is about to collect garbage several times, and the process to end

    def _describe(self, item: Any) -> Event:
        if hasattr(item, "dtest"):
            return {"doctest": item.dtest.docstring if item.path.suffix == ".py" else ""}
        code = getattr(inspect.unwrap(getattr(item, "function", len)), "__code__", None)
        if code is None:
            return {}
        return {"path": os.path.relpath(code.co_filename, self._root), "line": code.co_firstlineno}


class _Collected(_Reporter):
    def __init__(self, job: Event, ready: Callable[[Prepare], NoReturn]) -> None:
        super().__init__(job, lambda _: None)
        self._ready = ready

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._items = session.items
        if {item.nodeid for item in self._items} == set(self._limits or ()):
            # Nobody reads what it prints, and printing it takes as long as a quick test.
            session.config.pluginmanager.unregister(name="terminalreporter")
            for item in self._items:
                _ = item.location  # kept once it is found, so that no fork looks for it again
            self._ready(lambda _: self._run)
        return True

    def _run(self, job: Event, emit: Emit) -> None:
        self._job, self._emit, self._limits = job, emit, job["limits"]
        items = [item for item in self._items if item.nodeid in job["limits"]]
        for item, following in zip(items, [*items[1:], None]):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            if item.session.shouldfail or item.session.shouldstop:
                return


def _last_words(report: pytest.TestReport | pytest.CollectReport) -> str:
    said = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr)
    lines = said.strip().splitlines() or [""]
    return lines[-1].removeprefix("E ").removeprefix("Skipped: ")[:300]


def _severity(outcome: str) -> int:
    return _OUTCOMES.index(outcome) if outcome in _OUTCOMES else len(_OUTCOMES)


def _trust_doctests(docstrings: dict[str, str], sources: list[str]) -> None:
    """Take the library's doctests from the unchanged tree, whatever its docstrings say now."""
    find, root = doctest.DocTestFinder.find, os.getcwd()

    def trusted(self: Any, module: Any, *args: Any, **options: Any) -> list[doctest.DocTest]:
        path = os.path.relpath(getattr(module, "__file__", None) or root, root)
        if path not in sources or type(self) is doctest.DocTestFinder:  # not pytest's finder
            return find(self, module, *args, **options)
        parser, prefix = doctest.DocTestParser(), f"{path}::"
        return [
            parser.get_doctest(text, dict(vars(module)), test_id.removeprefix(prefix), path, 0)
            for test_id, text in sorted(docstrings.items())
            if test_id.startswith(prefix)
        ]

    doctest.DocTestFinder.find = trusted  # pyright: ignore[reportAttributeAccessIssue]


def _order_set_parameters() -> None:
    """A set's order decides test ids, and can follow memory addresses whatever the hash seed."""
    parametrize = pytest.Metafunc.parametrize

    def ordered(self: Any, argnames: Any, argvalues: Any, *args: Any, **options: Any) -> None:
        if isinstance(argvalues, (set, frozenset)):
            argvalues = sorted(argvalues, key=repr)
        parametrize(self, argnames, argvalues, *args, **options)

    pytest.Metafunc.parametrize = ordered  # pyright: ignore[reportAttributeAccessIssue]


def _warm_modules() -> list[str]:
    """Loaded modules that cannot have imported the library."""
    standard = getattr(sys, "stdlib_module_names", ())  # from Python 3.10 on
    safe = {*standard, "_pytest", "pytest", "pluggy", "pytest_cov", "coverage"}
    return sorted(name for name in sys.modules if name.partition(".")[0] in safe)
