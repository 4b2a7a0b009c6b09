import shutil

import pytest
from planted_rows import planted

from taskmill.api import Fault, Workspace
from taskmill.warehouse.catalogue import OWN, descriptions, written
from taskmill.warehouse.mistakes import columns_of
from taskmill.warehouse.named_queries import named_queries

OF_TRANSCRIPTS = {
    *("steps", "calls", "transcripts", "messages", "behaviour", "turns_by_label"),
    *("training_health", "tool_use", "tool-use", "find-steps"),
}


@pytest.fixture(scope="module")
def workspace(once):
    return once("planted", planted)


def test_every_column_has_a_description_and_every_description_a_column(workspace):
    with workspace.connect() as connection:
        views = [name for (name,) in connection.sql("show tables").fetchall()]
    columns, (common, own) = columns_of(workspace._context.layout, views), written()
    assert sorted(own) == sorted(views)
    lacking = [(v, c) for v in views for c in (OWN, *columns[v]) if not descriptions()[v].get(c)]
    assert lacking == []
    assert [(v, c) for v in views for c in own[v] if c[0] != "_" and c not in columns[v]] == []
    assert common.keys() <= {column for view in views for column in columns[view]}


def test_messages_are_rows_whatever_form_their_content_has(workspace):
    call = {"id": "c1", "name": "bash", "arguments": '{"command": "ls"}'}
    assert workspace.sql("select * exclude (rollout_id) from messages order by 1").rows() == [
        (1, 0, "system", "Be brief \U0001f600 \\udc80.", None, [], None),
        (2, 0, "user", "Fix\nit.", None, [], None),
        (3, 1, "assistant", None, "Look first.", [call], None),
        (4, 1, "tool", "a.py", None, [], "c1"),
        (5, 2, "assistant", "Done.", None, [], None),
    ]


def test_a_malformed_call_does_not_fail_a_query_on_arguments(workspace):
    found = workspace.sql(
        "select arguments ->> 'command', arguments ->> '$' from steps "
        "where rollout_id = 'base/easy/low/0' order by step"
    )
    assert found.rows() == [("ls", '{"command":"ls"}'), (None, '{"command": "git lo'), (None, None)]


def test_summaries_are_answered_while_no_transcript_can_be_read(workspace, tmp_path):
    damaged = Workspace(shutil.copytree(workspace.root, tmp_path / "copy", symlinks=True))
    for table in ("steps", "calls", "transcripts"):
        for part in (damaged.root / "tables" / table).glob("*.parquet"):
            part.write_bytes(b"not Parquet")
    for name in sorted({*descriptions(), *named_queries()} - OF_TRANSCRIPTS):
        damaged.sql(name)
    assert damaged.sql("cost-per-solve").equals(workspace.sql("cost-per-solve"))
    for name in OF_TRANSCRIPTS - {"find-steps"}:
        with pytest.raises(Fault, match=r"\.parquet"):
            damaged.sql(name)
