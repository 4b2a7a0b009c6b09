import pytest
from helpers import context_of, copy_of, value

from taskmill.api import BadInput
from taskmill.verifiers.growth import share_out


def test_the_thinnest_source_is_filled_first():
    assert share_out(7, {"a": 10, "b": 0, "c": 3}) == {"b": 5, "c": 2}
    assert share_out(10**9 + 1, {"a": 0, "b": 0}) == {"a": 10**9 // 2 + 1, "b": 10**9 // 2}


def test_an_interrupted_multiplication_resumes_towards_its_stored_target(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace")
    workspace.grow(to=4)
    context = context_of(workspace)
    runner = context.run_batches

    def interrupted(work, batches):
        (harvest,) = runner(work, batches)
        del harvest.tasks[2:]
        yield harvest
        raise KeyboardInterrupt

    context.run_batches = interrupted
    with pytest.raises(KeyboardInterrupt):
        workspace.grow(factor=3)
    context.run_batches = runner
    growth = workspace.grow(factor=3)
    assert (growth.before, growth.after, growth.target) == (6, 12, 12)
    assert value(workspace, "select count(*) from verifiers") == 12


def test_a_target_out_of_reach_is_reported_and_never_padded(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace")
    growth = workspace.grow(to=500, kinds=["implement"])
    assert (growth.reached, growth.after, growth.rejected) == (False, 3, {"unstated_message": 1})
    assert workspace.grow(to=500, kinds=["implement"]).rejected == {}


@pytest.mark.parametrize(
    "options, message",
    [
        ({"factor": 3}, "--to"),
        ({"factor": 2, "to": 5}, "not both"),
        ({"factor": float("nan")}, "from 1 to 1000"),
        ({"factor": 1e308}, "from 1 to 1000"),
        ({"to": 5, "kinds": ["repairs"]}, "Did you mean 'repair'"),
    ],
)
def test_a_request_that_makes_no_sense_says_what_would(built, options, message):
    with pytest.raises(BadInput, match=message):
        built.grow(**options)
