import json

import pytest
from helpers import taskmill

from taskmill.api import BadInput, Workspace

SERVED = {"endpoint": "http://127.0.0.1:9/v1", "model": "m"}
KEY = "sk-only-for-this-test"


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


def test_a_checkpoint_is_added_changed_and_retired_from_the_command_line(workspace):
    def run(*arguments):
        return json.loads(taskmill("checkpoint", *arguments, "-w", workspace.root, "--json").stdout)

    workspace.add_checkpoint("base", run="r", step=0)
    served = ("--endpoint", "http://127.0.0.1:9/v1/chat/completions", "--model", "m")
    effort = ("--effort", "low:turns=3,reasoning=minimal")
    run("add", "next", *served, *effort, "--parent", "base", "--key-env", "MODEL_KEY")
    assert workspace.add_checkpoint("next", prompt_price=1, output_price=2)["live"]
    run("retire", "next")
    base, found = run("list")
    assert (base["run"], base["step"], base["live"], found["live"]) == ("r", 0, False, False)
    assert (found["endpoint"], found["parent"]) == (SERVED["endpoint"], "base")
    assert (found["key_variable"], found["usd_per_million_output_tokens"]) == ("MODEL_KEY", 2)
    assert [(e["name"], e["turns"], e["reasoning"]) for e in found["efforts"]] == [
        ("low", 3, "minimal")
    ]


def test_new_weights_behind_one_url_retire_the_checkpoint_that_was_there(workspace):
    workspace.add_checkpoint("other", **SERVED | {"model": "n"}, run="r", step=1)
    for step in (1, 2):
        workspace.add_checkpoint(f"s{step}", **SERVED, run="r", step=step)
    assert [row["checkpoint"] for row in workspace.checkpoints() if row["live"]] == ["other", "s2"]


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ({**SERVED, "key_env": KEY}, "never the key"),
        ({**SERVED, "endpoint": f"http://u:{KEY}@127.0.0.1/v1"}, "--key-env"),
        ({**SERVED, "endpoint": f"http://127.0.0.1/v1?key={KEY}"}, "--key-env"),
        ({**SERVED, "endpoint": "localhost:8000"}, "must be a URL"),
        ({"endpoint": SERVED["endpoint"]}, "--model"),
        ({"prompt_price": 1}, "--output-price"),
        ({"prompt_price": -1, "output_price": 1}, "0 or more"),
        ({"efforts": ["hihg"]}, "Did you mean 'high'"),
        ({"efforts": ["low:turns=0"]}, "above 0"),
        ({"sampling": {"max_tokens": 5}}, "sets `max_tokens` itself"),
        ({"parent": "absent"}, "Unknown parent"),
        ({"parent": "c"}, "descend from itself"),
    ],
)
def test_a_bad_checkpoint_is_refused_and_no_key_is_repeated(workspace, given, remedy):
    workspace.add_checkpoint("base")
    with pytest.raises(BadInput, match=remedy) as raised:
        workspace.add_checkpoint("c", **given)
    assert KEY not in str(raised.value)
    assert len(workspace.checkpoints()) == 1
