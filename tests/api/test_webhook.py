from pathlib import Path

import pytest
from listening import listening

from taskmill.api import BadInput
from taskmill.api.settings import RefreshSettings
from taskmill.api.settings_file import read_settings
from taskmill.api.webhook import notify
from taskmill.warehouse.records import RunEvent


def event(state, *problems):
    known = {"run_id": "1", "sequence": 2, "name": "refresh", "started_by": "schedule"}
    return RunEvent(**known, stages=("build",), state=state, problems=problems)


def test_only_the_chosen_states_are_posted_and_a_tools_words_call_nobody(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    words = "<!channel> @here <http://elsewhere|click>"
    with listening(tmp_path) as host:
        settings = RefreshSettings(webhook=host.url)
        for state in ("running", "succeeded", "skipped", "failed"):
            notify(settings, Path("pool"), event(state, words))
    (post,) = host.posts
    assert (post["state"], post["problems"], post["workspace"]) == ("failed", [words], "pool")
    assert "channel" in post["text"]
    assert not any(mark in post["text"] for mark in ("<", "@here"))


def test_a_wrong_address_is_refused_without_being_shown(tmp_path):
    (tmp_path / "taskmill.toml").write_text('[refresh]\nwebhook = "chat.example/secret"')
    with pytest.raises(BadInput, match="starts with https://") as raised:
        read_settings(tmp_path / "taskmill.toml")
    assert "secret" not in str(raised.value)
