"""The store against a dictionary, whatever is appended, repeated, merged and reopened."""

import dataclasses
import shutil

import duckdb
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from seeded import ANY_TEXT, seeded

from taskmill.warehouse.compaction import merge_parts
from taskmill.warehouse.layout import Layout
from taskmill.warehouse.records import Calibration, Constraint, Overlay, Verdict
from taskmill.warehouse.store import Store

NAMES = st.sampled_from(["a", "", "é", "\0", "\ud800", "\\ud800"])  # few, so that keys repeat
NUMBERS = st.floats(allow_nan=False)
ROWS = st.one_of(
    st.builds(
        Verdict,
        rollout_id=NAMES,
        verifier_version=st.sampled_from([1, 2**63 - 1]),
        attempt=st.just(1),
        grader_version=st.integers(-(2**63), 2**63 - 1),
        reason=ANY_TEXT,
        seconds=NUMBERS,
        failed_tests=st.lists(ANY_TEXT, max_size=2).map(tuple),
        cut_short=st.none() | st.booleans(),
    ),
    st.builds(
        Calibration,
        sequence=st.just(1),
        effort=NAMES,
        cost_penalty=NUMBERS,
        checkpoint=st.none() | ANY_TEXT,
        low=st.none() | NUMBERS,
    ),
    st.builds(
        Overlay,
        overlay_id=NAMES,
        task_id=ANY_TEXT,
        constraints=st.lists(st.builds(Constraint, parameters=ANY_TEXT), max_size=2).map(tuple),
    ),
)
STEPS = st.lists(
    st.lists(ROWS, min_size=1, max_size=3) | st.sampled_from(["repeat", "merge", "reopen"]),
    min_size=4,
    max_size=9,
)


def escaped(value):
    """Parquet cannot hold half a character."""
    if dataclasses.is_dataclass(value):
        return dataclasses.replace(value, **{k: escaped(v) for k, v in vars(value).items()})
    if isinstance(value, tuple):
        return tuple(map(escaped, value))
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    with Store(layout := Layout(tmp_path_factory.mktemp("store") / "empty")).writing():
        return layout.root


@seeded(8)
@example([[Calibration(sequence=1, effort="\ud800", cost_penalty=0, calibrated=False)]])
@given(STEPS)
def test_the_store_holds_the_first_row_of_each_key_in_order(empty, steps):
    shutil.rmtree(root := empty.with_name("used"), ignore_errors=True)
    layout = Layout(shutil.copytree(empty, root, symlinks=True))
    store, model, given = Store(layout), {}, []
    for step in [*steps, "merge", "reopen", "repeat"]:
        if step == "reopen":
            store = Store(layout)
        elif step == "merge":
            with store.writing():
                merge_parts(layout)
        else:
            rows, had = given[::-1] if step == "repeat" else step, len(model)
            for row in map(escaped, rows):
                model.setdefault((type(row), *(getattr(row, name) for name in row.KEY)), row)
            assert store.append(rows) == len(model) - had
            given += [] if step == "repeat" else rows
        for record in (Verdict, Calibration, Overlay):
            assert store.read(record) == [row for row in model.values() if type(row) is record]
    verdicts = [row for row in model.values() if type(row) is Verdict]
    for name in {row.rollout_id for row in given if type(row) is Verdict}:
        wanted = [row for row in verdicts if row.rollout_id == escaped(name)]
        assert store.read(Verdict, rollout_id=name) == wanted
    files = str(root / "tables/verdicts/*.parquet")
    found = duckdb.execute("select reason, cut_short from read_parquet(?)", [files]).fetchall()
    assert found == [(row.reason, row.cut_short) for row in verdicts]
