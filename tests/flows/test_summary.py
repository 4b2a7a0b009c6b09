import pytest

from taskmill.api.adding import Added
from taskmill.api.hardening import Hardening
from taskmill.api.rechecking import Rechecked
from taskmill.flows.summary import Summary


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"added": Added(failed={"lib": "No tests."})}, "lib: No tests."),
        ({"ungrown": {"lib": "No tree."}}, "lib: No tree."),
        ({"unfinished": {"grow": "No disk."}}, "`grow` did not finish. No disk."),
        ({"unsampled": {"base": "It is down."}}, "base was not fully sampled. It is down."),
        ({"hardening": Hardening(unanswered={"base": "It is down."})}, "without base. It is down."),
        ({"hardening": Hardening(unisolated=2)}, "isolated sandbox to be hardened: 2."),
        ({"hardening": Hardening(errors={"t": "No tree."})}, "not be hardened: 1. t: No tree."),
        ({"rechecked": Rechecked(3, errors=("t",))}, "not be rechecked: 1."),
        ({"unexported": "Every task is held out."}, "Every task is held out."),
    ],
)
def test_each_shortfall_is_one_problem(fields, told):
    (problem,) = Summary(**fields).problems
    assert told in problem


def test_work_that_a_budget_leaves_for_later_is_no_problem():
    hardening = Hardening(waiting=4, unsampled=9)
    assert Summary(added=Added(), hardening=hardening, rechecked=Rechecked(3)).problems == []
