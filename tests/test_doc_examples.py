"""Runs the SQL in the README and the docs, on a store whose checkpoints are `base` and `tuned`."""

import ast
import contextlib
import os
import re
import shlex
import subprocess
import textwrap

import pytest
from helpers import CHECKOUT, PROGRAM, copy_of
from planted_rows import planted

from taskmill.api import Refused
from taskmill.warehouse.catalogue import descriptions
from taskmill.warehouse.named_queries import named_queries

PAGES = {
    str(path.relative_to(CHECKOUT)): path.read_text()
    for path in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
SYNOPSIS = re.compile(r"\[|\b(NAME|QUERY|FILE|VIEW|SQL)\b|\.\.\.")


def blocks(page, *languages):
    found = BLOCK.findall(PAGES[page])
    return [textwrap.dedent(text) for language, text in found if language.lower() in languages]


def commands(page, program):
    """Whole commands, which may go on over several lines. In prose, a synopsis is none."""
    found, pending = [], ""
    for line in "".join(blocks(page, "sh", "bash", "console", "")).splitlines(keepends=True):
        pending += line if pending or re.search(rf"(^|[|(] ?){program} ?", line) else ""
        with contextlib.suppress(ValueError):  # a quote is still open
            if pending and shlex.split(pending, comments=True) and not line.endswith("\\\n"):
                found.append(pending.strip())
                pending = ""
    spans = re.findall(r"`([^`]+)`", BLOCK.sub("", PAGES[page]))
    spans = [" ".join(span.replace("\\|", "|").split()) for span in spans]
    return found + [s for s in spans if s.startswith(f"{program} ") and not is_synopsis(s)]


def is_synopsis(command):
    return SYNOPSIS.search(re.sub(r"""(["'])(?!\.\.\.).*\1(?<!\.\.\..)""", "", command))


def in_python(page):
    """Each call's query, with those of its parameters that are written out."""
    for block in blocks(page, "python"):
        for node in ast.walk(ast.parse(block)):
            if getattr(getattr(node, "func", None), "attr", None) in ("sql", "execute"):
                given = {each.arg: ast.literal_eval(each.value) for each in node.keywords}
                yield ast.literal_eval(node.args[0]), given


def queries(page):
    yield from ((text, {}) for text in blocks(page, "sql"))
    for command in commands(page, "duckdb"):
        words = shlex.split(command, comments=True)
        yield from ((word, {}) for word in words if re.match(r"(?i)(select|from|with)\s", word))
    if page != "docs/sql.md":  # whose Python is run whole
        yield from in_python(page)


@pytest.fixture(scope="module")
def workspace(once):
    return once("planted", planted)


def test_examples_of_every_sort_are_found():
    assert sum(len(blocks(page, "sql")) for page in PAGES) >= 5
    assert any("\n" in command for command in commands("docs/rewards.md", "taskmill sql"))
    assert commands("README.md", "taskmill sql")
    assert any(True for page in PAGES.keys() - {"docs/sql.md"} for _ in in_python(page))
    for page, text in PAGES.items():
        written = sum(block.count("taskmill sql") for _, block in BLOCK.findall(text))
        assert "".join(commands(page, "taskmill sql")).count("taskmill sql") >= written, page


@pytest.mark.parametrize("page", [page for page in PAGES if list(queries(page))])
def test_the_sql_of_a_page_runs(workspace, page):
    for query, parameters in queries(page):
        workspace.sql(query, **parameters)


def test_the_python_of_the_sql_page_runs(workspace, tmp_path, monkeypatch):
    (tmp_path / "workspace").symlink_to(workspace.root)
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("docs/sql.md", "python")), names := {})
    assert (len(names["hard"]), len(names["tried"]), len(names["failures"])) == (1, 5, 5)


def test_the_sql_page_names_every_named_query_and_the_docs_every_view():
    assert [name for name in named_queries() if f"`{name}`" not in PAGES["docs/sql.md"]] == []
    assert [view for view in descriptions() if f"`{view}`" not in "".join(PAGES.values())] == []


@pytest.mark.system
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page, "taskmill sql")])
def test_the_commands_of_a_page_run_in_a_shell(workspace, tmp_path, page):
    variables = {"TASKMILL_WORKSPACE": str(workspace.root)}
    variables["PATH"] = f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"
    for command in dict.fromkeys(commands(page, "taskmill sql")):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", re.sub(r" (-w|--workspace) \S+", "", command)],
            cwd=tmp_path,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        assert done.returncode == 0, (command, done.stderr)


@pytest.mark.system
def test_the_examples_of_choosing_an_exports_rows_run(sampled, tmp_path, monkeypatch):
    section = PAGES["docs/exports.md"].partition("### Choosing by SQL")[2].partition("\n#")[0]
    examples = re.findall(r"(?m)^\| `([^`]+)` \|", section)
    workspace = copy_of(sampled, tmp_path / "workspace")
    monkeypatch.chdir(tmp_path)
    workspace.sql("select task_id as id from tasks").write_csv("ids.csv")
    assert examples
    for number, where in enumerate(examples):
        try:
            workspace.export("verl", f"export-{number}", where=where)
        except Refused as refusal:
            assert "--where gives" in str(refusal)
