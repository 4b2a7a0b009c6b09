import pytest

from taskmill.environments.functions import module_of
from taskmill.environments.model_faults import Unusable, read_fault
from taskmill.environments.model_statements import read_statement

SOURCE = """class Till:
    def total(self, items, start=0):
        'The sum.'
        result = start  # running

        for item in items:
            result += item["price"]
        return result
"""
REPLY = """def total(self, items):
  "The sum, with a bug."
  result = start
  for item in items[1:]:  # skips one
      result += item['price']
  return result
"""
STATEMENT = "# Wrong result\n\nRun this:\n\n```python\nassert total([2]) == 2\n```\n"
PATCH = b"--- a/t.py\n+++ b/t.py\n@@ -1 +1 @@\n-for item in items[1:]:\n+for item in items:\n"
OPENING = "When I add up a list with `total`, the sum comes out smaller than it should."


def faulty(code, source=SOURCE):
    (function,) = module_of("t.py", source.encode()).functions
    return read_fault(function, None, code).edit.applied_to(source.encode()).decode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_lines_whose_code_changed_are_taken_from_a_reply(newline):
    source = SOURCE.replace("\n", newline)
    assert faulty(REPLY, source) == source.replace("in items:", "in items[1:]:")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("items[1:]", "items", "unusable_reply"),
        ("def total", "def other", "unusable_reply"),
        ("items[1:]", "items[1:", "unusable_reply"),
        ("  return", "  result += 0\n" * 10 + "  return", "fault_too_large"),
        ("  return result", "  buggy_sum = result\n  return buggy_sum", "fault_stands_out"),
        ("  return", "  import os\n  return", "fault_stands_out"),
        ("  return", "  'Look here.'\n  return", "fault_stands_out"),
        ("items[1:]", "helper(items)", "fault_stands_out"),
        ("items[1:]", "eval('items')", "fault_stands_out"),
    ],
)
def test_a_reply_that_is_no_subtle_fault_is_rejected(old, new, reason):
    with pytest.raises(Unusable) as raised:
        faulty(REPLY.replace(old, new))
    assert raised.value.reason == reason


@pytest.mark.parametrize("title", ["Title: Too small", "**Title:** Too small", "# Too small"])
def test_a_model_writes_the_title_and_opening_and_the_checked_part_stays(title):
    wanted = STATEMENT.replace("Wrong result", "Too small").replace("Run this:", OPENING)
    assert read_statement(STATEMENT, PATCH, f"Sure.\n{title}\n\n{OPENING}\n") == wanted


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("It should say for item in  items: there.", "answer_visible"),
        ("It began in version 3.", "invents_facts"),
        ("The cause is in add_all.", "invents_facts"),
        ("\n```python\ntotal([])\n```", "unusable_reply"),
        ("\x1b[2J", "unusable_reply"),
    ],
)
def test_a_statement_that_leaks_or_invents_is_rejected(more, reason):
    with pytest.raises(Unusable) as raised:
        read_statement(STATEMENT, PATCH, f"Title: Too small\n\n{OPENING} {more}")
    assert raised.value.reason == reason
