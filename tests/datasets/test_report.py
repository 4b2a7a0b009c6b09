import json
import re
import sys

import pytest
from helpers import context_of
from reports import written_beside_a_writer

from taskmill.api import Settings, Workspace
from taskmill.datasets.report.changes import milestone
from taskmill.datasets.report.cleaning import Cleaner, without_folders
from taskmill.datasets.report.conversations import conversation
from taskmill.warehouse import records as r
from taskmill.warehouse.errors import BadInput


@pytest.fixture
def empty(tmp_path):
    workspace = Workspace(tmp_path / "w", Settings())
    with context_of(workspace).store.writing():
        return workspace


def run(name, state="running", **more):
    sequence = 1 if state in ("running", "skipped") else 2
    fixed = {"run_id": name, "name": name, "started_by": "schedule", "stages": ()}
    return r.RunEvent(**fixed, sequence=sequence, state=state, **more)


def validation(number):
    counts = dict.fromkeys(("pool", "quarantined", "newly_quarantined", "released"), 0)
    return r.Validation(validation=number, data_id="", passed=True, reasons=(), **counts)


def test_the_comparison_is_with_the_last_refresh_that_leaves_something_to_tell(empty):
    context = context_of(empty)

    def after(*rows):
        for row in rows:
            context.store.append([row])
        with context.views.session() as connection:
            found = milestone(connection)
        return found and (found.kind, found.name)

    assert after(validation(1)) is None
    assert after(validation(2), validation(3), run("none", "skipped")) == ("validation", "2")
    assert after(run("a")) == ("first_run", "a")
    assert after(run("a", "succeeded", gate_passed=True)) == ("first_run", "a")
    assert after(run("b"), run("c", "skipped")) == ("run_end", "a")
    assert after(validation(4), run("b", "fell_short", gate_passed=False)) == ("run_end", "a")
    assert after(validation(5)) == ("run_end", "b")
    # One that never reached the gate wrote no report, so what it did is still news.
    assert after(run("d"), run("d", "failed"), run("e")) == ("run_end", "b")


def test_an_empty_workspace_says_how_to_get_data_and_needs_no_altair(empty, monkeypatch):
    for name in ("altair", "vl_convert"):
        monkeypatch.setitem(sys.modules, name, None)
    page = written_beside_a_writer(empty).read_text()
    assert "Not known yet" in page and "Another command was writing" in page
    assert "nothing to compare with" in page
    topics = re.findall(r'(?s)<section class="topic.*?</section>', page)
    assert len(topics) == 11 and all("<code>taskmill " in topic for topic in topics)
    with pytest.raises(BadInput, match=r"needs 0\.0\d MB"):
        written_beside_a_writer(empty, max_mb=0.01)
    assert context_of(empty).layout.report.read_text() == page


@pytest.mark.parametrize(
    ("name", "max_mb", "complaint"),
    [
        ("r.html", 0, "above 0"),
        ("r.html", float("nan"), "above 0"),
        ("w", 1, "is a folder"),
        ("w/taskmill-workspace.json/r.html", 1, "is a file"),
    ],
)
def test_a_bad_place_or_size_is_refused(empty, tmp_path, name, max_mb, complaint):
    with pytest.raises(BadInput, match=complaint):
        empty.report(tmp_path / name, max_mb=max_mb)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("git clone https://ana:hunter2@host/x.git", "git clone https://[secret]@host/x.git"),
        ("https://host?to=a@b", "https://host?to=a@b"),
        (f"key=sk-{'a1' * 20} task-{'a1' * 20}", f"key=sk-[secret] task-{'a1' * 20}"),
        (f"Authorization: Bearer {'x' * 30}", "Authorization: Bearer [secret]"),
        (f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}\n-", "-----BEGIN PRIVATE KEY-----[secret]-"),
        ("its own-value and by-its-name", "its [secret] and [secret]"),
        ("/srv/w/logs /srv/wide /x/srv/w", "<workspace>/logs /srv/wide /x/srv/w"),
        ("a\u202eb\u2066\x1b[0m\ud800", "a⟨U+202E⟩b⟨U+2066⟩␛[0m⟨U+D800⟩"),
        ("one\r\ntwo\rthree\tשמש", "one\r\ntwo␍three\tשמש"),
    ],
)
def test_text_is_made_fit_to_be_mailed(text, shown, monkeypatch):
    monkeypatch.setenv("POLICY", "own-value")
    monkeypatch.setenv("SOME_TOKEN", "by-its-name")
    assert Cleaner({"/srv/w": "<workspace>"}, ["POLICY"]).text(text) == shown


def test_a_message_about_this_machine_keeps_only_the_last_part_of_each_path():
    message = "/a/b/lib: no `/c/d.py` at https://host/e/f, nor src/g/h.py"
    assert without_folders(message) == "…/lib: no `…/d.py` at https://host/e/f, nor src/g/h.py"


def test_messages_of_any_form_can_be_read():
    parts = [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {"url": "x"}}]
    calls = [
        {"function": {"name": "edit", "arguments": json.dumps({"new": "a\nb", "line": 3})}},
        {"function": {"name": "run", "arguments": '{"cut'}},
        "stray",
    ]
    messages = [{"role": "user", "content": parts}, {"role": "assistant", "tool_calls": calls}]
    asked, reply = conversation(json.dumps(messages), (), Cleaner({}))
    assert asked == {"role": "user", "text": "Look.\n[image_url]"}
    assert [call["arguments"] for call in reply["calls"]] == [
        [["new", "a\nb"], ["line", "3"]],
        [["", '{"cut']],
        [["", "stray"]],
    ]


def test_a_long_conversation_keeps_both_ends_and_says_what_is_left_out():
    messages = [{"role": "tool", "content": f"{n} {'x' * 5000} end"} for n in range(1000)]
    entries = conversation(json.dumps(messages), (), Cleaner({}))
    assert entries[200]["text"] == "600 messages are left out here."
    assert re.fullmatch(r"999 x+\n.*left out.*\nx+ end", entries[-1]["text"])
    assert len(json.dumps(entries)) < 300_000
