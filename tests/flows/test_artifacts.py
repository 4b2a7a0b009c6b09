import pytest

from taskmill.flows.artifacts import tables
from taskmill.flows.summary import Summary


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("No disk in __init__.py", "`No disk in __init__.py`"),
        ("![a](a.png) <img src=b.png>", "`![a](a.png) <img src=b.png>`"),
        ("Failed\n\n# Title", "`Failed  # Title`"),
        ("`` <b>out</b> `", "``` `` <b>out</b> ` ```"),
        ("3 of 12 in not_flaky, 25%.", "3 of 12 in not_flaky, 25%."),
    ],
)
def test_a_cell_that_could_be_read_as_markdown_is_one_code_span(text, cell):
    found = {key: rows for key, _, rows in tables(Summary(unexported=text), {})}
    assert found == {"taskmill-problems": [{"problem": cell}]}
