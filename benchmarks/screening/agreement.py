"""Compares screening and admission with a fresh process that runs the whole suite.

python benchmarks/screening/agreement.py WORKSPACE [CANDIDATES_FROM_EACH]
"""

import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from candidates import LIBRARIES, Library, libraries

from taskmill.environments.candidates import Candidate
from taskmill.environments.cases import failures
from taskmill.environments.flaws import Flaw
from taskmill.environments.screening import Screen
from taskmill.environments.testing import GRADING, SuiteRun, run_tests
from taskmill.environments.trees import Tree, edited
from taskmill.environments.workers import Worker
from taskmill.verifiers.admission import Admission
from taskmill.verifiers.rejections import Rejected
from taskmill.warehouse.records import Verifier

COLUMNS = ("Candidates", "Swapped in", "Fail a test", "Cut short", "Differ", "Admitted", "Wrongly")


def outcome(run: SuiteRun, failing: list[str]) -> set[str] | str:
    """A run that is cut short has no failing set, and its candidate is rejected."""
    return set(failing) if run.ending == "finished" and not run.uncollected else "cut short"


def fresh(library: Library, tree: Tree) -> set[str] | str:
    stable = library.baseline.stable
    with Worker(library.bench, tree) as worker:
        run = run_tests(worker, stable.values(), patience=GRADING)
    return outcome(run, run.not_passed(stable))


def is_right(library: Library, tree: Tree, verifier: Verifier, truth: set[str] | str) -> bool:
    """Whether the start tree fails just the tests and the cases that the verifier says."""
    with Worker(library.bench, library.bench.library(tree)) as worker:
        cases = failures(worker, library.baseline.recorded[::-1], limit=GRADING.floor)
    found = (truth, {case.case_id for case in cases})
    return found == (set(verifier.fail_to_pass), set(verifier.failing_case_ids))


def compare(library: Library, flaws: list[Flaw]) -> Counter[str]:
    bench, counts = library.bench, Counter[str]()
    with Screen.open(bench, library.baseline) as screen:
        admission = Admission("", screen, set())
        for flaw in flaws:
            tree, place = edited(bench.tree, flaw.files), (library.name, flaw.site, flaw.edit)
            before = screen.for_tests.swapped
            run, failing = screen.run(screen.tests(flaw.coverage), flaw.files)
            counts["Swapped in"] += screen.for_tests.swapped > before
            ours, truth = outcome(run, [test.test_id for test in failing]), fresh(library, tree)
            counts.update(["Candidates", "Cut short" if truth == "cut short" else ""])
            counts["Fail a test"] += isinstance(truth, set) and bool(truth)
            if ours != truth:
                counts["Differ"] += 1
                odd = (
                    (ours, truth) if "cut short" in (ours, truth) else (ours - truth, truth - ours)
                )
                print(f"{place}: ours and the truth have {odd}"[:1000], file=sys.stderr)
            with suppress(Rejected):
                found = admission.admit(Candidate(bench.environment, "one_site", (flaw,)))
                counts["Admitted"] += 1
                if not is_right(library, tree, found.verifier, truth):
                    counts["Wrongly"] += 1
                    print(f"{place}: wrongly admitted", file=sys.stderr)
    return counts


def main(root: str, count: str = "200", *only: str) -> int:
    print("| Library |", " | ".join(COLUMNS), "|\n|---|" + "--:|" * len(COLUMNS))
    total = Counter[str]()
    for library in libraries(root, only or LIBRARIES, int(count)):
        if fresh(library, library.bench.tree):
            sys.exit(f"{library.name} fails its own tests.")
        with ThreadPoolExecutor(2) as pool:
            halves = pool.map(compare, [library] * 2, (library.flaws[::2], library.flaws[1::2]))
        counts = sum(halves, Counter())
        total += counts
        print(f"| {library.name} |", " | ".join(str(counts[c]) for c in COLUMNS), "|", flush=True)
    print("| **All** |", " | ".join(str(total[c]) for c in COLUMNS), "|")
    return 1 if total["Wrongly"] or total["Differ"] > total["Candidates"] / 1000 else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
