"""The built-in policy: a test-guided search for a one-edit repair. It is not a language model.

It is given what an agent is given, the start tree and the prompt, and nothing else of the task.
It ranks the lines that the reproduction runs by how few passing tests run them too, tries generic
edits in a random order weighted by that rank, and submits the first edit that makes the
reproduction pass and breaks no visible test.
"""

import itertools
import math
import random
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..environments.cases import Observation, observe, try_edits
from ..environments.functions import Function, module_of
from ..environments.git import make_patch
from ..environments.mutations import Mutation, mutations
from ..environments.statements import script_in
from ..environments.steadiness import describe_test
from ..environments.testing import run_tests
from ..environments.trees import edited
from ..environments.workers import Worker
from ..warehouse.records import Action, BaselineTest, Checkpoint, ToolKind
from .episodes import Episode

NAME = "search"
# It edits code that is there, so it has no way to write a function from nothing.
SHAPES = ("one_site",)  # it makes one edit


def checkpoint() -> Checkpoint:
    description = "Built-in test-guided repair search. Not a language model; costs are nominal."
    return Checkpoint(checkpoint=NAME, is_language_model=False, description=description)


@dataclass(frozen=True)
class _Guess:
    function: Function
    mutation: Mutation
    weight: float

    @property
    def files(self) -> dict[str, bytes]:
        module = self.function.module
        return {module.path: self.mutation.edit.applied_to(module.data)}

    @cached_property
    def compiles(self) -> bool:
        return self.function.parse_after(self.mutation.edit) is not None

    def describe(self) -> str:
        module, edit = self.function.module, self.mutation.edit
        old, new = module.data[edit.start : edit.end].decode(), edit.text.decode()
        return f"{module.path}:{self.mutation.line}: replace {old!r} with {new!r}"


@dataclass(frozen=True)
class _VisibleTest:
    test: BaselineTest
    passed: bool
    lines: dict[str, set[int]]


class Search:
    """Attempts at one task. They share the first look at the tree, which has no chance in it."""

    def __init__(self, worker: Worker, prompt: str) -> None:
        self._worker = worker
        self._script = script_in(prompt) or "pass"
        self._breaks: dict[_Guess, list[str]] = {}
        (self._symptom,) = observe(worker, [self._script], limit=5, trace=True)
        events = run_tests(worker, trace=True, stall=0).events
        self._tests = self._visible_tests(events)
        self._guesses = self._guess(next((e["touching"] for e in events if "touching" in e), {}))

    def attempt(self, budget: int, seed: str) -> Episode:
        """`budget` is the number of edits that may be tried."""
        passing = sum(visible.passed for visible in self._tests)
        episode, began = Episode(patch=b""), time.monotonic()
        _note(episode, "run", f"python - <<'END'\n{self._script}END", _outcome(self._symptom))
        _note(episode, "test", "pytest  # the visible tests, with coverage", f"{passing} pass.")
        queue = list(itertools.islice(self._shuffled(seed), budget))
        solution = self._search(queue, episode)
        if solution is None:
            episode.truncated = len(queue) == budget
            episode.final_message = f"None of {len(queue)} edits fixes this. Nothing is changed."
        else:
            start = self._worker.tree
            episode.patch = make_patch(start, edited(start, solution.files))
            episode.final_message = f"Edited {solution.function.name}. The reproduction now passes."
        episode.stop_reason = "turn_budget" if episode.truncated else "finished"
        episode.seconds = time.monotonic() - began
        return episode

    def _search(self, queue: list[_Guess], episode: Episode) -> _Guess | None:
        while queue:
            edits = [
                {
                    "path": guess.function.module.path,
                    "line": guess.function.line,
                    "source": guess.function.source_after(guess.mutation.edit),
                }
                for guess in queue
            ]
            found = try_edits(self._worker, self._script, edits)
            tried, queue = queue[: len(found)], queue[len(found) :]
            for guess, seen in zip(tried, found, strict=True):
                _note(episode, "edit", guess.describe(), _outcome(seen), guess.function.module.path)
            if found[-1].has_value:
                broken = self._broken_tests(tried[-1])
                result = f"{len(broken)} fail, such as {broken[0]}" if broken else "All pass."
                _note(episode, "test", "pytest  # the visible tests that reach the edit", result)
                if not broken:
                    return tried[-1]
        return None

    def _shuffled(self, seed: str) -> Iterator[_Guess]:
        """A weighted order without repeats: each guess draws a waiting time at its own rate."""
        chance = random.Random(seed)
        order = sorted(self._guesses, key=lambda guess: chance.expovariate(guess.weight))
        return (guess for guess in order if guess.compiles)

    def _broken_tests(self, guess: _Guess) -> list[str]:
        if guess not in self._breaks:
            path, span = guess.function.module.path, guess.function.span
            tests = [
                visible.test
                for visible in self._tests
                if visible.passed and not visible.lines.get(path, set()).isdisjoint(span)
            ]
            run = run_tests(self._worker, tests, guess.files) if tests else None
            self._breaks[guess] = run.not_passed(test.test_id for test in tests) if run else []
        return self._breaks[guess]

    def _visible_tests(self, events: list[dict[str, Any]]) -> list[_VisibleTest]:
        lines = {e["covered"]: e["lines"] for e in events if "covered" in e}
        return [
            _VisibleTest(
                describe_test(self._worker.bench, [event]),
                event["outcome"] == "passed",
                {path: set(numbers) for path, numbers in lines.get(event["test"], {}).items()},
            )
            for event in events
            if event.get("outcome") in ("passed", "failed")
        ]

    def _guess(self, touching: dict[str, list[int]]) -> list[_Guess]:
        isolated, guesses = self._worker.bench.sandbox.isolated, []
        for path, lines in sorted(self._symptom.lines.items()):
            for function in module_of(path, self._worker.tree[path].data).functions:
                span = set(function.span)
                if span.isdisjoint(lines) or not (
                    isolated or span.isdisjoint(touching.get(path, ()))
                ):
                    continue
                found = [mutation for mutation in mutations(function) if mutation.line in lines]
                alike = Counter((mutation.line, mutation.operator) for mutation in found)
                suspicion = {line: self._suspicion(path, line) for line in span.intersection(lines)}
                guesses += [
                    _Guess(function, m, suspicion[m.line] / math.sqrt(alike[m.line, m.operator]))
                    for m in found
                ]
        return guesses

    def _suspicion(self, path: str, line: int) -> float:
        """The squared Ochiai score up to a constant, with the reproduction as a failing test."""
        runs = Counter(t.passed for t in self._tests if line in t.lines.get(path, ()))
        failing = runs[False] + 1
        return failing**2 / (failing + runs[True])


def _note(episode: Episode, tool: str, action: str, observation: str, *paths: str) -> None:
    """As the step that an agent would have taken for it."""
    kind: ToolKind = "edit" if paths else "shell"
    turn = len(episode.actions) + 1
    episode.actions.append(
        Action(turn=turn, tool=tool, kind=kind, action=action, observation=observation, paths=paths)
    )


def _outcome(seen: Observation) -> str:
    return "The reproduction passes." if seen.has_value else f"The reproduction {seen.describe()}"
