"""Runs a source's own test command. Outcomes come from its JUnit XML, never from stdout."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from time import monotonic
from xml.etree import ElementTree

from ..warehouse.records import BaselineTest, Environment
from .installers import BuildError
from .steadiness import describe_test
from .testing import GRADING, SUITE_SECONDS, SuiteRun
from .trees import Tree
from .workbench import Workbench
from .workers import Worker

# Reporters copy these from a failure's message, though XML does not allow them.
_ILLEGAL = re.compile(r"(?i)[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(x0*1?[0-8bcef]|x0*1[9ad]|0*27|0+);")
_OUTCOMES = {"failure": "failed", "error": "failed", "skipped": "skipped"}


def run_suite(bench: Workbench, tree: Tree) -> SuiteRun:
    """In a new sandbox. The limit follows from the time that the unchanged tree took."""
    environment = bench.environment
    took = environment.load_seconds
    seconds = max(6 * GRADING.floor, GRADING.factor * took) if took else SUITE_SECONDS
    with Worker(bench, tree) as worker:
        job = {"command": environment.test_command, "installed": environment.installed}
        reply = worker.run("run_junit", {}, seconds, **job)
    reports = [str(event["report"]) for event in reply.events if "report" in event]
    return SuiteRun(read_reports(reports), {}, reply.ending, None, reply.events, reply.log, [])


def read_reports(reports: list[str]) -> dict[str, str]:
    """Outcomes by test id. Tests that share an id must all pass. A broken report gives none."""
    outcomes: dict[str, str] = {}
    for report in reports:
        try:
            # An entity could expand without bound.
            root = ElementTree.fromstring("" if "<!ENTITY" in report else _ILLEGAL.sub("", report))
            found = list(_cases(root, ()))
        except (ElementTree.ParseError, RecursionError, ValueError):
            continue
        for test_id, outcome in found:
            if outcomes.get(test_id, "passed") == "passed":
                outcomes[test_id] = outcome
    return outcomes


def _cases(node: ElementTree.Element, suites: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if node.tag == "testcase":
        group = node.get("classname", "")
        # Node's own runner calls every class "test", and nests its suites instead.
        parts = suites if group in ("", "test") else (group,)
        marks = (_OUTCOMES[child.tag] for child in node if child.tag in _OUTCOMES)
        yield "::".join((*parts, node.get("name", ""))), min(marks, default="passed")
        return
    inner = (*suites, node.get("name", "")) if node.tag == "testsuite" else suites
    for child in node:
        yield from _cases(child, inner)


def measure_suite(bench: Workbench, runs: int) -> tuple[list[BaselineTest], Environment]:
    """The tests of the unchanged tree. One that passes in every run is stable."""
    began, found = monotonic(), []
    for _ in range(runs):
        run = run_suite(bench, bench.tree)
        said = " ".join(run.log.split())[-400:]
        if run.ending != "finished":
            raise BuildError(f"In its tests, {run.describe_ending()}. It said: {said}")
        if not run.outcomes:
            raise BuildError(f"Its test command wrote no JUnit XML to $JUNIT_XML. It said: {said}")
        found.append(run.outcomes)
    tests = []
    for test_id in {test_id: None for outcomes in found for test_id in outcomes}:
        seen = Counter(outcomes.get(test_id) for outcomes in found)
        excluded = (
            "unstable id" if None in seen else "flaky" if len(seen) > 1 else found[0][test_id]
        )
        test = describe_test(bench, [{"test": test_id, "seconds": 0}])
        tests.append(replace(test, excluded=None if excluded == "passed" else excluded))
    if all(test.excluded for test in tests):
        raise BuildError(f"None of its {len(tests)} tests passes in every run")
    return tests, replace(bench.environment, load_seconds=(monotonic() - began) / runs)
