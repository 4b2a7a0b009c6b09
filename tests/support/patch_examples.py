"""For each kind that reads a patch: its parameters, what meets it, and what breaks it.

The first of each list is plain. The rest are near misses, which a looser check would get wrong.
"""

from submissions import BUG, CORE, FIX, OLD, OLD_TESTS, TESTS, added, beside, body, swap

NOTES = FIX | {"notes.txt": "Tried.\n"}
HELPER = "def _compute_sum(items):\n    return sum(items)"
CALLER = body("return _compute_sum(items) + start")[CORE]
SECTIONS = '"""Add up.\n\n    Args:\n        items: numbers.\n    Returns:{}\n    """'
TYPED = "def total(items: list, start: int = 0) -> int:"
HEAD = "def total(items, start=0):"
NEW_TEST = "def test_should_add():\n    assert total([1], 1) == 2"
CATCH = "try:\n    return sum(items)\nexcept {}:\n    {}"


def log(text):
    return FIX | {"CHANGES.md": f"{text}## 1.2.3\n\n- First.\n"}


SCOPE = {
    "only_paths": (
        {"paths": ["pkg/", "tests/"]},
        [FIX, FIX | {"pkg/more/new.py": ""}],
        [NOTES, FIX | {"pkg_extra/new.py": ""}, FIX | {"README.md": None}],
    ),
    "leave_path": (
        {"path": "docs/"},
        [FIX, FIX | {"docs.txt": "", "pkg/docs/index.md": ""}],
        [FIX | {"docs/index.md": "Changed.\n"}, FIX | {"docs/new.md": ""}],
    ),
    "max_files": (
        {"limit": 2},
        [FIX, NOTES],
        [NOTES | {"b": "", "c": ""}, NOTES | {"README.md": None}],
    ),
    "max_changed_lines": (
        {"limit": 3},
        [FIX, body("found = 'a; b'\nreturn found")],
        [body("a = 1\nb = 2\nreturn a"), body("a = 1; b = 2; return a")],
    ),
    "max_growth": (
        {"limit": 1},
        [FIX, body("a = 1\nb = 2\nreturn a") | {"README.md": None}],
        [body("a = 1\nb = 2\nreturn a"), body("a = 1; b = 2; return a")],
    ),
    "no_new_files": ({}, [FIX, FIX | {"README.md": None}], [NOTES, FIX | {"pkg/empty.py": ""}]),
    "no_deletions": (
        {},
        [FIX, FIX | {"README.md": ""}],
        [FIX | {"README.md": None}, FIX | {"README.md": None, "README.txt": "# pkg\n"}],
    ),
    "delete_file": (
        {"path": "MANIFEST.in"},
        [FIX | {"MANIFEST.in": None}],
        [FIX, FIX | {"MANIFEST.in": ""}],
    ),
    "only_functions": (
        {"names": ["total"]},
        [FIX, body("def inner():\n    return 1\nreturn inner()") | {TESTS: "A = 1\n"}],
        [
            beside(HELPER),
            swap("import os\n", "", FIX[CORE]),
            swap("return 1", "return 2", FIX[CORE]),
        ],
    ),
    "no_whitespace_edits": (
        {},
        [FIX, body("\nreturn sum(items) + start"), swap("a very long", "a  very long")],
        [
            swap("import os", "import os ", FIX[CORE]),
            swap("class Basket", "\nclass Basket", FIX[CORE]),
        ],
    ),
    "no_dependency_changes": (
        {},
        [FIX, FIX | {"pkg/requirements.py": "", "pkg/lock.py": ""}],
        [FIX | {"pyproject.toml": ""}, FIX | {"ci/requirements-dev.txt": "six\n"}],
    ),
    "no_scratch_files": (
        {"paths": ["pkg/", "tests/"]},
        [FIX, FIX | {"tests/test_new.py": "", "README.md": "Changed.\n"}],
        [FIX | {"repro.py": ""}, FIX | {"pkg/core.py.orig": OLD}],
    ),
}

STRUCTURE = {
    "keep_signatures": (
        {},
        [FIX, swap(HEAD, TYPED), beside(HELPER)],
        [
            swap("def size", "def length"),
            swap("start=0", "start=1"),
            swap("start=0", f"start=0x{'f' * 4000}"),
        ],
    ),
    "no_new_public_names": (
        {},
        [FIX, body("found = 1\nreturn found"), beside("class _Own:\n    def public(self): ...")],
        [
            beside("def helper(): ..."),
            beside("LIMIT = 1"),
            swap("class Basket:", "class Basket:\n    cap = 1"),
        ],
    ),
    "no_new_imports": (
        {},
        [FIX, body("import os\nreturn 'import re'"), added("import re")],
        [beside("import re"), beside("from os import path"), body("return __import__('re')")],
    ),
    "standard_imports_only": (
        {},
        [FIX, beside("import os.path\nfrom . import other\nfrom pkg import core")],
        [beside("import numpy"), beside("import ostrich"), body("from yaml.x import y")],
    ),
    "top_level_imports": (
        {},
        [FIX, beside("try:\n    import re\nexcept ImportError:\n    re = None")],
        [body("import re"), body("import sys")],
    ),
    "avoid_call": (
        {"name": "len"},
        [FIX, body("return items.len() + strlen('len(x)')"), swap("len(a)", "len(b)")],
        [
            body("return len(items)"),
            body("return f'{len(items)}'"),
            body("return builtins.len(items)"),
        ],
    ),
    "use_helper": (
        {"name": "legacy"},
        [body("return legacy(items, 0, 0, 0)")],
        [FIX, body("return legacy  # legacy()"), added("legacy(1, 2, 3, 4)")],
    ),
    "new_helper": (
        {"prefix": "_compute_"},
        [{CORE: f"{CALLER}\n\n{HELPER}\n"}],
        [FIX, beside(HELPER), {CORE: f"{CALLER}\n\ndef _compute_sum(items):\n    return items\n"}],
    ),
    "max_statements": (
        {"limit": 3},
        [FIX, body("a = 1\nb = 2\nreturn a"), swap("x > 99", "x > 98")],
        [
            body("a = 1\nb = 2\nc = 3\nreturn a"),
            body("if items:\n    a = 1; b = 2; c = 3"),
            swap("import sys", "import sys\n    a = 1"),
        ],
    ),
    "max_branches": (
        {"limit": 1},
        [FIX, body("if items:\n    return 1\nelse:\n    return 2"), swap("x > 99", "x > 98")],
        [
            body("for a in items:\n    if a:\n        return a"),
            body("if items:\n    pass\nelif start:\n    pass"),
        ],
    ),
    "max_nesting": (
        {"limit": 1},
        [FIX, body("if items:\n    pass\nelif start:\n    pass")],
        [
            body("for a in items:\n    if a:\n        pass"),
            body("if items:\n    pass\nelse:\n    if start:\n        pass"),
        ],
    ),
    "max_parameters": (
        {"limit": 2},
        [FIX, swap("x > 99", "x > 98")],
        [beside("def _f(a, b, c): ..."), swap("start=0", "start=0, **more")],
    ),
    "keyword_only_parameters": (
        {},
        [FIX, swap("start=0", "start=0, *, step=1"), beside(HELPER)],
        [swap("start=0", "start=0, step=1"), swap("start=0", "start=0, *rest")],
    ),
    "avoid_construct": (
        {"construct": "`while` loops"},
        [FIX, body("return 'while x:'  # while"), swap("while x:", "while not x:")],
        [body("while items:\n    pass"), body("while x:\n    pass")],
    ),
    "no_recursion": (
        {},
        [FIX, body("return items.total()"), swap("x > 99", "x > 98")],
        [
            body("return total(items[1:])"),
            swap("return 1", "return self.size()"),
            body("def go():\n    go()"),
        ],
    ),
    "no_global": (
        {},
        [FIX, body("return globals()  # global")],
        [body("global A"), body("def go():\n    nonlocal start")],
    ),
    "old_syntax_only": (
        {},
        [FIX, body("match = ':='\nreturn match")],
        [body("return (a := 1)"), added("match total:\n    case 1:\n        pass")],
    ),
}

STYLE = {
    "no_catch_all": (
        {},
        [FIX, body(CATCH.format("OwnException", "pass"))],
        [
            body(CATCH.format("Exception", "pass")),
            body(CATCH.format("(KeyError, BaseException)", "pass")),
        ],
    ),
    "no_new_try": (
        {},
        [FIX, swap("x > 99", "x > 98")],
        [body(CATCH.format("KeyError", "pass")), body("try:\n    pass\nfinally:\n    pass")],
    ),
    "chain_errors": (
        {},
        [
            body(CATCH.format("KeyError as e", "raise OSError from e")),
            body(CATCH.format("KeyError", "raise")),
            body("raise OSError"),
        ],
        [
            body(CATCH.format("KeyError", "raise OSError")),
            body(CATCH.format("KeyError", "raise OSError from None")),
        ],
    ),
    "error_prefix": (
        {"prefix": "Error:"},
        [body("raise OSError('Error: no')"), body("raise OSError(f'Error: {start}')"), FIX],
        [
            body("raise OSError('no')"),
            body("raise OSError(f'{start} Error:')"),
            body("raise OSError('error: %s' % start)"),
        ],
    ),
    "no_assert": ({}, [FIX, added(NEW_TEST)], [body("assert items"), beside("assert total")]),
    "no_debugging": (
        {},
        [FIX, body("return items.print('print(1)'), blueprint()")],
        [body("print(items)"), added("import pdb; pdb.set_trace()")],
    ),
    "line_length": (
        {"limit": 40},
        [FIX, body(f"return '{'é' * 27}'")],
        [
            body(f"return '{'x' * 60}'"),
            body(f"return '{'é' * 28}'"),
            body(f"return {'1' * 25}  # noqa: E501"),
        ],
    ),
    "string_formatting": (
        {"style": "f-strings"},
        [body("return f'{start}'"), body("return start % 2, items.format(1)")],
        [body("return '%s' % start"), body("return f'{start}', '{}'.format(start)")],
    ),
    "quote_style": (
        {"quotes": "single"},
        [body("return 'a'"), body('return "it\'s", """b"""'), body("return f'{items[\"a\"]}'")],
        [body('return "a"'), body('return b""'), body('return f"{start}"')],
    ),
    "descriptive_names": (
        {"length": 3},
        [FIX, body("return [one for one, _ in items]"), swap("x > 99", "x > 98")],
        [body("n = 1"), body("return [x for x in items]"), body("return lambda it: it")],
    ),
    "annotate_functions": (
        {},
        [swap(HEAD, TYPED), swap("def size(self):", "def size(self) -> int:")],
        [
            FIX,
            swap(HEAD, TYPED.replace(" -> int", "")),
            swap(HEAD, TYPED.replace("0)", "0, *rest)")),
        ],
    ),
    "named_constants": (
        {},
        [FIX, body("return -1 + 2, True, '60'"), beside("_HOUR = 3600")],
        [body("return 3600"), body("return 0.5"), swap("x > 99", "x > 98")],
    ),
    "no_suppressions": (
        {},
        [FIX, body("return '# noqa'  # quite a noqa-free line")],
        [
            body("return 1  # noqa"),
            body("return 1  #type:ignore[x]"),
            added("A = 1  # pragma: no cover"),
        ],
    ),
}

DOCS = {
    "docstring_sections": (
        {"sections": ["Args:", "Returns:"]},
        [swap('"""Add up."""', SECTIONS.format(" the sum."))],
        [
            FIX,
            swap('"""Add up."""', SECTIONS.format("")),
            swap('"""Add up."""', '"""It Args: a Returns: b"""'),
        ],
    ),
    "keep_docstrings": (
        {},
        [
            FIX,
            swap("        return 1", '        """One."""\n        return 1'),
            swap('"""Add up."""', "'Add up.'"),
        ],
        [swap('    """Add up."""\n', ""), swap("Add up.", "Add up!")],
    ),
    "no_new_comments": (
        {},
        [FIX, body("return '# no comment'"), swap("    # keep the order\n", "")],
        [
            body("return 1  # one"),
            body("# keep the order\nreturn 1"),
            swap("keep the order", "keep order"),
        ],
    ),
    "keep_comments": (
        {},
        [FIX, swap(f"    # keep the order\n    {BUG}", "    return 1  # keep the order")],
        [swap("    # keep the order\n", ""), swap("# keep the order", "'# keep the order'")],
    ),
    "marker_comment": (
        {"marker": "# changed"},
        [body("# changed\nreturn 1"), body("return 1  # changed: the sign")],
        [
            FIX,
            beside("# changed"),
            body("return '# changed'  # changed_it"),
            swap("    # keep the order\n", ""),
        ],
    ),
    "no_todo": (
        {},
        [FIX, body("return TODOS, 'todo'")],
        [body("return 1  # TODO"), FIX | {"README.md": "FIXME\n"}],
    ),
    "changelog_entry": (
        {"path": "CHANGES.md", "heading": "Unreleased"},
        [log("## Unreleased\n\n- Fix the sum.\n\n"), log("Unreleased\r\n----------\r\n* Fix.\r\n")],
        [
            FIX,
            log("## Unreleased\n\n"),
            log("- Fix.\n## Unreleased\n"),
            log("## Unreleased things\n- Fix.\n"),
        ],
    ),
    "bump_version": (
        {"path": CORE, "old": "1.2.3", "new": "1.2.4"},
        [swap("1.2.3", "1.2.4")],
        [FIX, swap("1.2.3", "1.2.40"), beside('__version__ = "1.2.4"')],
    ),
    "file_header": (
        {"header": "# Status: patched"},
        [{CORE: f"# Status: patched\n{OLD}"}, {CORE: "\n" * 4 + f"# Status: patched\r\n{OLD}"}],
        [
            FIX,
            {CORE: "\n" * 5 + f"# Status: patched\n{OLD}"},
            {CORE: f"# Status: patched\n{OLD}", "pkg/b.py": "B = 1\n"},
        ],
    ),
}

TEST_RULES = {
    "test_placement": (
        {"path": "tests/test_bugs.py", "prefix": "test_should_"},
        [added(NEW_TEST, "tests/test_bugs.py")],
        [
            FIX,
            added(NEW_TEST),
            added("def test_should_add():\n    assert True", "tests/test_bugs.py"),
        ],
    ),
    "leave_tests": (
        {},
        [FIX, added(NEW_TEST, "tests/test_new.py")],
        [FIX | {TESTS: None}, added(NEW_TEST)],
    ),
    "no_mocks": (
        {},
        [FIX, added("def test_hammock():\n    skip = total('mock')")],
        [
            added("from unittest import mock"),
            added("def test_a(monkeypatch): ..."),
            added("@pytest.mark.xfail\ndef test_a(): ..."),
        ],
    ),
    "no_new_tests": (
        {},
        [FIX, FIX | {TESTS: f"{OLD_TESTS}    assert total([1]) == 1\n"}],
        [added(NEW_TEST), FIX | {"tests/test_new.py": ""}],
    ),
}

PATCH_EXAMPLES = SCOPE | STRUCTURE | STYLE | DOCS | TEST_RULES
