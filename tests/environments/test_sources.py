import shutil
import subprocess

import pytest
from helpers import TALLY, copy_of, rows

from taskmill.api import BadInput
from taskmill.environments.sources import fetch_source, parse_source
from taskmill.environments.trees import read_tree


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(TALLY, tmp_path / "my project")


@pytest.mark.parametrize(
    "text, name, revision",
    [
        (" pypi:My_Lib == 1.0 ", "pypi:my-lib==1.0", "1.0"),
        ("https://me:token@git.example/a/b.git@v1/x", "https://git.example/a/b.git@v1/x", "v1/x"),
        ("git@git.example:a/b.git", "git@git.example:a/b.git", None),
        ("git+file:///srv/b@abc", "file:///srv/b@abc", "abc"),
    ],
)
def test_a_source_has_one_name_without_credentials(text, name, revision):
    source = parse_source(text)
    assert (source.name, source.revision) == (name, revision)


@pytest.mark.parametrize(
    "text", ["pypi:toolz", "pypi:toolz>=1", "no/such/folder", "", "~no-one/a", "a\0", "a" * 300]
)
def test_a_malformed_source_is_told_its_forms(text):
    with pytest.raises(BadInput, match="pypi:"):
        parse_source(text)


def test_copies_of_the_library_are_left_out_of_a_tree(folder, tmp_path):
    for path in ("build/lib/tally.py", "src/__pycache__/a.pyc", "env/pyvenv.cfg", "env/tally.py"):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()
    (folder / "outside").symlink_to(tmp_path / "elsewhere")
    found = fetch_source(parse_source(str(folder)), tmp_path)
    assert found == fetch_source(parse_source(str(TALLY)), tmp_path)


def test_the_same_files_by_index_folder_or_git_are_one_environment(built, folder, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace")
    git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@localhost"]
    for command in ("init -q", "add -A", "commit -qm one", "tag v1"):
        subprocess.run([*git, *command.split()], check=True)
    before = read_tree(folder)
    assert len(workspace.add(str(folder), f"file://{folder}@v1").built) == 2
    assert rows(workspace, "select count(*), count(distinct environment_id) from sources") == [
        (3, 1)
    ]
    assert read_tree(folder) == before


def test_sources_that_will_not_build_name_their_cause_and_stop_no_other(built, folder, tmp_path):
    def variant(name, path, text):
        copy = shutil.copytree(folder, tmp_path / name)
        (copy / path).write_text(text)
        return str(copy)

    project = (folder / "pyproject.toml").read_text()
    needy = project.replace("[project]", '[project]\ndependencies = ["absent-thing"]')
    causes = {
        "pypi:tally==9.9": "tally==9.9",
        str(folder / "tests"): "No Python package",
        variant("needy", "pyproject.toml", needy): "absent-thing",
        variant("broken", "src/tally/numbers.py", "import absent_module"): "absent_module",
        f"file://{tmp_path}/nowhere": "Cloning failed",
    }
    result = copy_of(built, tmp_path / "workspace").add(*causes, str(folder))
    assert result.built == [str(folder)]
    for name, cause in causes.items():
        assert cause in result.failed[name]
        assert "Traceback" not in result.failed[name]


def test_a_build_does_not_see_the_users_secrets(built, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    (folder / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    (folder / "backend.py").write_text("import os\nraise ValueError(os.getenv('API_TOKEN'))\n")
    result = copy_of(built, tmp_path / "workspace").add(str(folder))
    assert "ValueError: None" in result.failed[str(folder)]
