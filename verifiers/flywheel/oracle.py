"""Runs programs on the reference, and keeps those whose result could be demanded of a solution."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ...environments.cases import Observation
from ...environments.functions import parse
from ...environments.likeness import alike
from ...environments.trees import changed_paths
from ...environments.trials import Arc, Guard, Trial, try_codes
from ...environments.workers import Worker
from ...warehouse.records import Site
from ..problems import Problem
from . import seeds
from .domains import Domains
from .examples import Example
from .material import MAX_SEEDS, Material
from .options import with_options
from .programs import Program
from .regularities import Regularities
from .rewrites import reordered
from .sequences import Steps
from .validity import Validity

_MAX_STEPS, _FEW_STEPS = 20_000, 300  # counted, so that every machine keeps the same cases
_MAX_CHARACTERS = 2000  # of a result


class Oracle:
    """For the behaviour of some functions of one task. `worker` has the reference's library."""

    def __init__(self, problem: Problem, worker: Worker, places: Collection[Site]) -> None:
        self.problem, self.worker, self._material = problem, worker, Material(problem, places)
        self.functions, self.cases = self._material.functions, self._material.cases
        self.prose = self._material.prose
        self._examples: dict[str, Example | None] = {}
        self._regularities = Regularities([], [], "")
        self._kinds: dict[str, set[str]] = defaultdict(set)  # of the tests' results, by subject
        programs = {case: seeds.recorded(case) for case in self.cases}
        for case, program in programs.items():
            wanted = json.loads(case.expected)
            self._kinds[program.template.subject].add(wanted.get("raises", ""))
        self._recorded = list(programs.values())[:MAX_SEEDS]
        self._documented = examples = self._in_docs()
        programs |= {c: seeds.recorded(c) for c in self._material.relatives if c not in programs}
        returning = [p for case, p in programs.items() if '"raises"' not in case.expected[:10]]
        self.domains, self._every = Domains([*returning, *examples]), Domains(programs.values())
        self.steps = Steps([*returning, *examples])
        self._known = [*programs.values(), *examples]

    def _in_docs(self) -> list[Program]:
        """Without the doctests that the reference itself fails."""
        task, doctests = self.problem.task, self._material.doctests
        if task.kind == "function" and not self._recorded:
            return list(seeds.in_tests(task.sites[0], self.problem.fixtures))
        trials = try_codes(self.worker, [case.code for case in doctests])
        true = (c for c, t in zip(doctests, trials, strict=True) if t.seen.satisfies(c.expected))
        found = (*map(seeds.recorded, true), *seeds.with_calls(self._recorded, self.prose))
        return list({program.code: program for program in found}.values())

    @cached_property
    def validity(self) -> Validity:
        stated = self.problem.task.preconditions
        is_shown = stated is not None and stated.strip() in self.problem.verifier.statement
        return Validity(
            self.functions, self.prose, stated if is_shown and parse(stated or "") else None
        )

    @cached_property
    def seeds(self) -> list[Program]:
        """Also measures what the tests' own inputs do, against which all others are judged."""
        sides = [side for seed in self._recorded[:15] for side in seeds.sides(seed)]
        bases = [*self._recorded[:4], *self._documented[:2]]
        options = list(with_options(bases, self.functions, self.prose, self._material.usable))
        known = [*self._known, *sides]
        trials = dict(zip(known, self._try(known), strict=True))
        self._ordinary_steps = 4 * max([_FEW_STEPS, *(t.steps for t in trials.values())])
        for program, trial in trials.items():
            if trial.seen.has_value:
                self._kinds[program.template.subject].add(_kind_of(trial.seen.value))
        # Text stands in only for an object that is not plain data, and has a text of its own.
        kept = [
            plain if trials[plain].seen.has_value else text
            for plain, text in zip(sides[::2], sides[1::2], strict=True)
            if trials[plain].seen.has_value or _is_own_text(trials[text].seen)
        ]
        reaching = (p for p in (*self._recorded, *self._documented, *kept) if trials[p].arcs)
        return list({program.code: program for program in (*reaching, *options)}.values())

    def examine(self, programs: Iterable[Program]) -> list[Example]:
        """Each that reaches the functions and has a result, once."""
        wanted = {program.code: program for program in programs} if self.seeds else {}
        new = [program for code, program in wanted.items() if code not in self._examples]
        self._examples.update(dict.fromkeys(program.code for program in new))
        found = filter(None, map(self._example, new, self._try(new)))
        for example in self._with_unchanged(self._without_order(list(found))):
            self._examples[example.code] = self._regularities.judged(example)
        return [example for code in wanted if (example := self._examples[code])]

    def reconsider(self, examples: Sequence[Example]) -> list[Example]:
        """Learns what the reference nearly always does, and from now on doubts the rest."""
        self._regularities = Regularities(self.examine(self._recorded), examples, self.prose)
        for code, example in self._examples.items():
            self._examples[code] = example and self._regularities.judged(example)
        return self.examine(example.program for example in examples)

    def has_tried(self, program: Program) -> bool:
        return program.code in self._examples

    def _try(self, programs: Sequence[Program]) -> list[Trial]:
        guard = None
        if stated := self.validity.preconditions:
            site = self.problem.task.sites[0]
            guard = Guard(site.path.removesuffix(".py"), site.function, stated)
        codes = [program.code for program in programs]
        return try_codes(self.worker, codes, watched=self.functions, steps=_MAX_STEPS, guard=guard)

    def _example(self, program: Program, trial: Trial) -> Example | None:
        seen, kinds = trial.seen, self._kinds[program.template.subject]
        if trial.is_impure or not trial.arcs:
            return None
        wanted: dict[str, Any]
        if seen.has_value:
            wanted = {"value": seen.seen["value"], "tolerance": program.tolerance}
            basis, doubt = self.validity.basis(program, self.domains)
            if basis and _kind_of(seen.value) not in kinds:
                basis, doubt = None, "no test shows a result of this type"
        else:
            named = (n for n in seen.raised[:-2] if n in kinds or self.validity.names(n))
            if not trial.raised_on_purpose or not (name := next(named, None)):
                return None
            wanted, (basis, doubt) = {"raises": name}, self.validity.basis(program, self._every)
        if basis == "tested" and not self._is_shown(trial.arcs):
            basis, doubt = None, "it runs a line of the reference that no example shows"
        is_large = self.domains.is_large(program) or trial.steps > self._ordinary_steps
        expected = json.dumps(wanted | ({"large": True} if is_large else {}))
        if len(expected) > _MAX_CHARACTERS or re.search(r'"(-?inf|nan)"| at 0x', expected):
            return None
        is_modest = not basis and not is_large and self._keeps_types(program)
        return Example(program, trial, expected, is_large, basis, doubt, is_modest)

    @cached_property
    def _tested_lines(self) -> dict[tuple[str, int], tuple[int, ...]]:
        return {(f.path, f.line): f.lines for f in self.problem.baseline.functions}

    def _is_shown(self, arcs: Iterable[Arc]) -> bool:
        """An `implement` statement's examples run just the lines that the tests run."""
        places = [(function.module.path, function.line) for function in self.functions]
        return self.problem.task.kind != "implement" or all(
            line in (0, *self._tested_lines.get(places[at], ())) for at, _, line, _ in arcs
        )

    @cached_property
    def reordering(self) -> dict[str, bytes]:
        return reordered(self.functions, ties=True)

    def _without_order(self, examples: list[Example]) -> list[Example]:
        """A result that follows a set's order or a tie holds in any order, or else not at all."""
        if not self.reordering:
            return examples
        others = try_codes(self.worker, [example.code for example in examples], self.reordering)
        kept = []
        for example, other in zip(examples, others, strict=True):
            mine, theirs = example.trial.seen, other.seen
            is_alike = theirs.has_value and alike(mine.value, theirs.value, any_order=True)
            if mine.has_value and is_alike and not theirs.satisfies(example.expected):
                expected = json.dumps(json.loads(example.expected) | {"any_order": True})
                kept.append(replace(example, expected=expected))
            elif theirs.satisfies(example.expected):
                kept.append(example)
        return kept

    @cached_property
    def _start_files(self) -> dict[str, bytes] | None:
        """None unless the agent is given these functions' code."""
        start, tree = self.problem.start_library, self.worker.tree
        if self.problem.task.kind == "function" or not start.keys() <= tree.keys():
            return None
        return {path: start[path].data for path in changed_paths(start, tree) if path in start}

    def _with_unchanged(self, examples: list[Example]) -> list[Example]:
        """What the start tree already does as the reference does, a fix has no call to change."""
        doubtful = [e for e in examples if e.basis is None and self._keeps_types(e.program)]
        if self._start_files is None or not doubtful:
            return examples
        before = try_codes(self.worker, [example.code for example in doubtful], self._start_files)
        same = {
            example
            for example, trial in zip(doubtful, before, strict=True)
            if not trial.seen.is_exhausted and trial.seen.satisfies(example.expected)
        }
        return [replace(e, basis="unchanged", doubt="") if e in same else e for e in examples]

    def _keeps_types(self, program: Program) -> bool:
        return not self.validity.changes_types(program, self.domains)


def _kind_of(value: Any) -> str:
    return "number" if type(value) in (int, float) else type(value).__name__


def _is_own_text(seen: Observation) -> bool:
    return isinstance(seen.value, str) and not re.match(r"<|[\w.]+\(", seen.value)
