import re
from contextlib import ExitStack

import pytest
from helpers import copy_of, rows, value
from model_server import Failure, ModelServer

from taskmill.api import BadInput

pytestmark = pytest.mark.system

OPENING = "Some results that I get from this library are not what its documentation promises."
POOL = {"kinds": ["repair"], "model": "w"}
FAULTS = {"result += item": "result += abs(item)  # the bug", "value < low": "value < low - 100"}


def writer(request):
    prompt = request["messages"][0]["content"]
    if prompt.startswith("This issue"):
        return f"Title: Results are off\n\n{OPENING}"
    code = re.search(r"(?s)```python\n.*?```", prompt)[0]
    for old, new in FAULTS.items():
        code = code.replace(old, new)
    return f"Here it is:\n{code}"


@pytest.fixture
def served(built, bwrap, tmp_path):
    with ExitStack() as stack:

        def serve(answer, **sections):
            server = stack.enter_context(ModelServer(answer))
            sections = {"pool": POOL, "rollouts": {"retries": 0}, **sections}
            workspace = copy_of(built, tmp_path / "workspace", **sections)
            prices = {"prompt_price": 0, "output_price": 200_000}  # a dollar for each reply
            workspace.add_checkpoint("w", endpoint=server.url, model="m", **prices)
            return workspace, server

        yield serve


def test_a_models_faults_and_statements_are_admitted_like_others_and_marked(served, tmp_path):
    workspace, server = served(writer)
    growth = workspace.grow(to=3)
    assert (growth.reached, growth.written.spent_usd) == (True, server.answered)
    assert growth.written.faults.rejected["unusable_reply"] > 0
    query = "select task_id, reference_patch, statement from tasks where fault_by = 'w'"
    task_id, patch, statement = rows(workspace, query)[0]
    assert "the bug" not in patch
    assert statement.startswith(f"# Results are off\n\n{OPENING}\n\n```python\n")
    assert [workspace.grade(task_id, given).success for given in (patch, "")] == [True, False]
    marks = "select distinct model_written, statement_by from tasks"
    assert rows(workspace, marks) == [(True, "w")]
    assert value(workspace, "select count(outcome) from writings") == server.answered
    assert workspace.validate().passed
    with pytest.raises(BadInput, match="The code that w wrote"):
        copy_of(workspace, tmp_path / "other", sandbox={"backend": "process"}).grade(task_id, "")


def test_a_useless_model_is_given_up_and_the_pool_grows_without_it(served):
    workspace, _ = served(lambda request: "I cannot help with that.")
    assert workspace.grow(to=2).reached
    assert rows(workspace, "select distinct model_written from tasks") == [(False,)]
    outcomes = "select distinct outcome from writings order by 1"
    assert rows(workspace, outcomes) == [("template_kept",), ("unusable_reply",)]


def test_a_cap_stops_growth_and_no_reply_is_paid_for_twice(served):
    workspace, server = served(writer, rollouts={"concurrency": 1})
    first = workspace.grow(to=3, max_usd=2)
    assert (first.reached, "cap of $2" in first.written.stopped, server.answered) == (
        False,
        True,
        2,
    )
    assert workspace.grow(to=3).reached
    prompts = [request["messages"][0]["content"] for request in server.requests]
    assert len(prompts) == len(set(prompts))


def test_a_server_that_is_down_stops_growth_and_rejects_nothing(served):
    workspace, _ = served(lambda request: Failure(503))
    growth = workspace.grow(to=3)
    assert (growth.after, growth.rejected, "in a row" in growth.written.stopped) == (0, {}, True)


def test_a_models_faults_need_isolation(served):
    workspace, server = served(writer, sandbox={"backend": "process"})
    with pytest.raises(BadInput, match="isolates nothing"):
        workspace.grow(to=3)
    assert server.requests == []
