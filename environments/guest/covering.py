"""A pytest plugin that reports which lines of the library each test runs."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .supervisor import Emit
from .tracing import Tracer, as_lists

Wrapper = Generator[None, Any, Any]


class Coverage:
    """Whatever runs before the first test, or in a fixture that tests share, counts as shared."""

    def __init__(self, sources: list[str], emit: Emit) -> None:
        self._emit = emit
        self._inside = False
        self._tracer = Tracer(sources)
        self._tracer.sharing += 1
        self._tracer.start()

    def pytest_collection_finish(self) -> None:
        self._tracer.stop()
        self._tracer.sharing -= 1

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        return (yield from self._traced())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Wrapper:
        return (yield from self._traced())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        shared = fixturedef.scope != "function"
        self._tracer.sharing += shared
        try:
            return (yield from self._traced())
        finally:
            self._tracer.sharing -= shared

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._emit({"covered": nodeid, **self._tracer.take()})

    def pytest_sessionfinish(self) -> None:
        tracer = self._tracer
        self._emit({"shared": as_lists(tracer.shared), "touching": as_lists(tracer.touching)})

    def _traced(self) -> Wrapper:
        """Tracing only these phases spares pytest's own work, which is most of a quick test."""
        if self._inside:  # a test or fixture is asking for another fixture
            return (yield)
        self._inside = True
        self._tracer.start()
        try:
            return (yield)
        finally:
            self._tracer.stop()
            self._inside = False
