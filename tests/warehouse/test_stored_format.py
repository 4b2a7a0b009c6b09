"""A workspace that an earlier version wrote must open, and one of a later format must not."""

import json
import tarfile

import pytest
from helpers import context_of, problem_of, rows, saved, settings, taskmill, value
from planting import RIGHT_BAND, WRONG_BAND, completed, task
from stored_format import ARCHIVE, answers, unordered
from typer.main import get_command

from taskmill.api import Workspace
from taskmill.cli.commands import app
from taskmill.environments.runtimes import runtime_id
from taskmill.warehouse.layout import FORMAT_VERSION, MARKER
from taskmill.warehouse.records import RECORDS, Environment

COMMANDS = [
    *("run", "schedule --interval 1d", "init", "prune", "add pypi:other==1", "grow", "overlay"),
    *("import FILE", "import FILE --checkpoint base", "rollout --checkpoint search", "harden"),
    *("checkpoint add c", "checkpoint list", "checkpoint retire base", "compare base search"),
    *("checkout band OUT", "grade band --patch FILE", "grade --checkpoint base", "rollback band"),
    *("finding confirm a", "finding dismiss a", "frontier", "validate", "report", "export hf"),
    *("export warehouse", "serve --port 0", "sql tasks", "compact", "purge tally --yes", "show a"),
]
WITHOUT_A_WORKSPACE = {"efficiency"}


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    return Workspace(tmp_path / "workspace", settings())


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_answers_as_recorded(workspace):
    """A later version may have more columns."""
    recorded = json.loads(workspace.root.with_name("answers.json").read_text())
    for name, found in answers(workspace, recorded).items():
        columns = next(iter(recorded[name]), ())
        assert unordered(found, columns) == unordered(recorded[name], columns), name


def test_every_view_and_named_query_answers_as_it_did_and_no_file_changes(stored):
    before = contents(stored.root)
    assert_answers_as_recorded(stored)
    tables = {table.name for table in (stored.root / "tables").iterdir()}
    records = [record for record in RECORDS if record.TABLE in tables]
    assert len(records) == len(tables) and all(map(context_of(stored).store.read, records))
    assert contents(stored.root) == before


def test_its_tasks_are_graded_as_they_were_and_it_can_be_written_to(stored, bench):
    # The tests' index need no longer have the very versions that it has locked.
    (runtimes := stored.root / "cache/runtimes").mkdir(parents=True)
    for name in set(map(runtime_id, context_of(stored).store.read(Environment))):
        (runtimes / name).symlink_to(bench.runtime)
    repair, band = problem_of(stored, "kind = 'repair'").task, task(stored, "band")
    given = [(repair.task_id, patch) for patch in (repair.reference_patch, b"")]
    given += [("band", completed(band, body)) for body in (RIGHT_BAND, WRONG_BAND)]
    records = [{"task": name, "submission": {"patch": patch.decode()}} for name, patch in given]
    verdicts = value(stored, "select count(*) from verdicts")
    stored.import_rollouts(saved(stored.root.with_name("new.jsonl"), *records), checkpoint="new")
    graded = "select task_id, patch, outcome from graded_rollouts where checkpoint = 'new'"
    outcomes = {patch: outcome for _, patch, outcome in rows(stored, graded)}
    assert [outcomes[patch.decode()] for _, patch in given] == ["pass", "fail"] * 2
    assert stored.compact().tables
    assert value(stored, "select count(*) from verdicts") == verdicts + 4


@pytest.mark.system
def test_every_command_refuses_a_newer_format_by_both_numbers_and_changes_nothing(stored, tmp_path):
    (stored.root / MARKER).write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    file = saved(tmp_path / "file.jsonl", {"task": "band", "submission": {"patch": ""}})
    before, places = contents(tmp_path), {"FILE": file, "OUT": tmp_path / "out"}
    message = f"format {FORMAT_VERSION + 1}, and this taskmill reads up to format {FORMAT_VERSION}"
    for command in COMMANDS:
        done = taskmill(*(places.get(word, word) for word in command.split()), "-w", stored.root)
        assert (done.returncode, message in done.stderr) == (2, True), done
    assert contents(tmp_path) == before
    # Its settings may be newer too, which is not what the user needs to hear.
    (stored.root / "taskmill.toml").write_text("[newer]\nsetting = 1\n")
    assert message in taskmill("doctor", "-w", stored.root).stderr
    tried = {command.split()[0] for command in COMMANDS} | {"doctor"}
    assert tried == get_command(app).commands.keys() - WITHOUT_A_WORKSPACE
