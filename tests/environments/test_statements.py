import pytest

from taskmill.environments.cases import Observation, make_case
from taskmill.environments.statements import bug_report
from taskmill.verifiers.fairness import choose_reproduction

DECORATED = (
    "from lib import Cache, cached\n\n@cached(None)\ndef f(cache):\n    return 1\nf(Cache(2))"
)


@pytest.mark.parametrize(
    "code, subject", [(DECORATED, "cached"), ("import lib\n\nlib.a()\nlen(lib.b())", "lib.b")]
)
def test_a_title_names_what_the_reporter_was_using(code, subject):
    case = make_case("", "", code, {"value": 1}, recorded=True)
    report = bug_report("lib", ("lib",), case, Observation({"value": 2}), 0)
    assert report.splitlines()[0] == f"# Wrong result with `{subject}`"


def test_a_proper_use_is_reported_rather_than_a_shorter_misuse():
    misuse = make_case("", "", "f(None)", {"raises": "builtins.KeyError"}, recorded=True)
    proper = make_case("", "", "f(time(10, 30), 'hours and minutes')", {"value": 1}, recorded=True)
    seen = Observation({"raises": ["builtins.TypeError"]})
    assert choose_reproduction({misuse: seen, proper: seen}) == proper
