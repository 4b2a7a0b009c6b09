"""A worker that has imported the unchanged tree, and runs a job by swapping in its functions."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from .flaws import Edited
from .workers import Reply, Worker

# Loading takes as long as several jobs, so a batch with hardly any does without.
_PLAIN_JOBS_FIRST = 2
_MAX_DOUBTS = 3
_SAVED_EFFORT = {"run_tests": 0.092, "run_cases": 0.031}


class _Unloadable(Exception):
    pass


class LoadedWorker(Worker):
    """It takes one kind of job. One that might end otherwise here than on `plain` is run there."""

    def __init__(self, plain: Worker, action: str, load: Callable[[], Mapping[str, Any]]) -> None:
        """`load` gives a job with all the tests or cases that later jobs may name."""
        bench, environment = plain.bench, plain.bench.environment
        super().__init__(bench, bench.tree, environment.warm_modules * (action == "run_tests"))
        self.plain, self._action, self._load = plain, action, load
        self._is_loaded, self._offered, self._doubts = False, 0, 0
        self.swapped = 0  # how many jobs were run here
        # Why none is any more.
        self.refusal = "forks would share its services" if environment.start else None

    def run(self, action: str, files: Mapping[str, bytes], seconds: float, **job: Any) -> Reply:
        functions = files.functions if isinstance(files, Edited) else None if files else []
        # A run under another seed looks for luck, and some is drawn on import.
        if functions is None or job["seed"] or any(map(self.bench.extensions.is_source, files)):
            return self.plain.run(action, files, seconds, **job)
        # Wherever it runs: that may depend on the machine, and the pool must not.
        self.plain.effort -= _SAVED_EFFORT[action]
        self._offered += 1
        if self.refusal is None and self._offered > _PLAIN_JOBS_FIRST:
            with suppress(_Unloadable):
                self.effort = 0
                reply = super().run(action, files, seconds, functions=functions, **job)
                if reply.ending != "crash" and not any("refused" in e for e in reply.events[:1]):
                    self.swapped += 1
                    self.plain.effort += self.effort
                    return reply
        return self.plain.run(action, files, seconds, **job)

    def distrust(self) -> None:
        """Once, that may be the doing of the order in which some tests or cases ran."""
        self._doubts += 1
        if self._doubts > max(_MAX_DOUBTS, self.swapped / 10):
            self.refuse("the unchanged code fails there")

    def refuse(self, why: str) -> None:
        self.refusal = why
        self.close()

    def close(self) -> None:
        self._is_loaded = False
        super().close()

    def _prepare(self) -> None:
        super()._prepare()
        if not self._is_loaded:
            sources = self.bench.modules(self.tree)
            request = {**self._load(), "load": self._action, "sources": sources}
            answer = self._exchange(request, 5 * self.bench.loading_limit) or {}
            if "ready" not in answer:
                self.refuse(str(answer.get("refused", "it does not load")))
                raise _Unloadable
            self._is_loaded = True
