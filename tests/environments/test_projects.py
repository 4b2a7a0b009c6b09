import pytest
from helpers import copy_of, rows
from histories import commit

from taskmill.environments.installers import BuildError, run_tool
from taskmill.environments.interpreters import PYTHON_VERSION, choose_python, find_python
from taskmill.environments.licences import find_licence
from taskmill.environments.projects import inspect_project
from taskmill.environments.recipes import Recipe
from taskmill.environments.requirements import requirement_plans
from taskmill.environments.trees import File


def tree(files):
    return {path: File(t if isinstance(t, bytes) else t.encode()) for path, t in files.items()}


def wanted(files, published=()):
    plan = requirement_plans(tree(files), "lib", ("lib",), list(published), "3.11")[0]
    return set(plan) - {"pytest>=8"}


@pytest.mark.parametrize(
    "files, expected",
    [
        (
            {"pyproject.toml": '[dependency-groups]\nt = ["a"]\ntests = [{include-group = "t"}]'},
            {"a"},
        ),
        (
            {
                "requirements/test.txt": "-r base.txt\nmypy\npytest==3 # old",
                "requirements/base.txt": "a>1",
            },
            {"a>1"},
        ),
        (
            {"test-requirements.txt": "a\r\n-e .\r\nb; python_version<'3'\r\n".encode("utf-16")},
            {"a"},
        ),
        (
            {"tox.ini": "[testenv]\ndeps =\n  a\n  -r{toxinidir}/r.in\n  lint: b", "r.in": "c"},
            {"a", "c"},
        ),
        ({"requirements-test.txt": "a\npytest-flake8"}, {"a"}),
        ({"setup.py": "NEED = ['a']\nsetup(tests_require=NEED)"}, {"a"}),
        ({"pyproject.toml": '[tool.poetry.group.test.dependencies]\na = "^1"'}, {"a"}),
        (
            {"requirements-dev.txt": "PyYAML\nunused", "tests/a.py": "import yaml, undeclared"},
            {"PyYAML"},
        ),
        (
            {"setup.cfg": "[tool:pytest]\naddopts =\n  -n auto\n  --cov=lib"},
            {"pytest-xdist", "pytest-cov"},
        ),
        ({"pyproject.toml": '[tool.pytest]\naddopts = ["--timeout=3"]'}, {"pytest-timeout"}),
        (
            {"pyproject.toml": "not toml [", "tests/a.py": "def test_a(mocker): ..."},
            {"pytest-mock"},
        ),
    ],
)
def test_test_dependencies_are_found_wherever_they_are_declared(files, expected):
    assert wanted(files) == expected


def test_a_test_extra_brings_the_extras_that_it_asks_of_its_own_project():
    published = ["a", 'lib[fast]; extra == "testing"', 'b; extra == "fast"', 'c; extra == "docs"']
    assert wanted({}, published) == {"a", "b"}


def test_the_python_version_is_one_that_the_project_allows():
    def chosen(allowed):
        return choose_python(
            tree({"pyproject.toml": f'[project]\nrequires-python = "{allowed}"'}), None
        )

    assert chosen(">=3.8") == PYTHON_VERSION
    with pytest.raises(BuildError, match=r"needs Python <3\.4"):
        chosen("<3.4")
    if others := [v for v in ("3.10", "3.12", "3.13") if v != PYTHON_VERSION and find_python(v)]:
        assert chosen(f"=={others[-1]}.*") == others[-1]


@pytest.mark.parametrize(
    "files, claims, licence",
    [
        ({"COPYING": "GNU LESSER GENERAL\n PUBLIC LICENSE"}, ["MIT"], "LGPL"),
        (
            {"LICENSE.md": "Redistribution and use in source ... to endorse\nor promote"},
            [],
            "BSD-3-Clause",
        ),
        ({}, ["License :: OSI Approved :: Apache Software License"], "Apache-2.0"),
        ({"LICENSE": "All rights reserved."}, [], None),
    ],
)
def test_a_licence_is_named_from_its_text_or_else_the_metadata(files, claims, licence):
    assert find_licence(tree(files), None, claims) == licence


def test_a_project_with_no_build_has_its_layout_its_unittest_files_and_its_doctests_found(varied):
    query = "select packages, licence from environments where repo_id = 'postage'"
    assert rows(varied, query) == [(["postage"], "MIT")]
    found = {name for (name,) in rows(varied, "select test_id from baseline_tests where stable")}
    assert {
        "tests/prices.py::Prices::test_light",
        "postage/words.py::postage.words.initials",
    } <= found


def test_settings_take_the_place_of_what_would_be_found():
    files = tree({"a/x.py": "'''\n >>> 1\n'''", "b/y.py": "", "requirements-test.txt": "found"})
    recipe = Recipe(packages=("b",), test_requirements=("given",), doctests=False, licence="Own")
    project = inspect_project(files, "lib", recipe)
    assert (project.packages, project.plans, project.licence) == (
        ("b",),
        [("pytest>=8", "given")],
        "Own",
    )
    assert project.test_options == ("--taskmill-no-doctests",)
    with pytest.raises(BuildError, match="'c', which is not in its tree"):
        inspect_project(files, "lib", Recipe(packages=("c",)))


def test_a_pinned_python_goes_before_taskmills_own(monkeypatch):
    monkeypatch.setattr("taskmill.environments.interpreters.find_python", lambda version: version)
    assert choose_python(tree({".python-version": "3.10.4\r\n"}), None) == "3.10"


def test_a_table_with_a_misspelt_name_is_mentioned(built, tmp_path, caplog):
    copy_of(built, tmp_path / "workspace", source={"taly": {}, "other": {}}).add("pypi:tally==1.0")
    assert "[source.taly] does not apply to pypi:tally==1.0" in caplog.text


def test_any_language_gives_history_tasks_through_its_own_test_command(built, tmp_path):
    run = """for name in tests/*_test.sh; do
  echo "<testcase name='$name'>$(sh "$name" || echo '<failure/>')</testcase>"
done | (echo '<testsuite>'; cat; echo '</testsuite>') > "$JUNIT_XML"
"""
    check = '. src/greet.sh\ntest "$(greet {})" = "Hello, {}"\n'.format
    files = {"src/greet.sh": 'greet() { echo "Hello, $1"; }\n', "tests/run.sh": run}
    commit(tmp_path / "greet", "Greet", {**files, "tests/name_test.sh": check("A", "A")})
    change = {
        "src/greet.sh": 'greet() { echo "Hello, ${1:-world}"; }\n',
        "tests/none_test.sh": check("", "world"),
        "tests/empty_test.sh": check("''", "world"),
    }
    commit(tmp_path / "greet", "Greet the world when there is no name", change)
    recipe = {"test_command": "sh tests/run.sh", "packages": ["src"]}
    workspace = copy_of(built, tmp_path / "workspace", source={"greet": recipe})
    assert workspace.add(str(tmp_path / "greet")).failed == {}
    workspace.grow(to=1, kinds=["history"])
    assert rows(workspace, "select reason, detail from rejections") == []
    ((task_id, reference),) = rows(workspace, "select task_id, reference_patch from tasks")
    assert workspace.grade(task_id, reference).success


def test_tests_that_skip_for_a_dependency_are_mentioned_and_the_remedy_works(
    built, tmp_path, caplog
):
    tests = """import lib, os, pytest, sys
def test_one(): assert lib.one() == 1
@pytest.mark.parametrize("n", range(3))
def test_more(n): pytest.importorskip("flit_core")
def test_elsewhere(): pytest.skip("requires Windows")
def test_untraceable(): sys.gettrace() and os._exit(1)
"""
    commit(tmp_path / "lib", "One", {"lib.py": "def one():\n    return 1\n", "test_lib.py": tests})
    copy_of(built, tmp_path / "one").add(str(tmp_path / "lib"))
    assert "3 of 6 tests seem to skip for want of a dependency" in caplog.text
    assert "`extra_requirements` under [source.lib]" in caplog.text
    mended = copy_of(built, tmp_path / "two", source={"lib": {"extra_requirements": ["flit_core"]}})
    mended.add(str(tmp_path / "lib"))
    assert rows(mended, "select stable_tests from environments where repo_id = 'lib'") == [(4,)]
    assert rows(mended, "select test_id from baseline_tests where excluded like '%traced'") == [
        ("test_lib.py::test_untraceable",)
    ]


def test_a_failed_build_names_its_cause(built, tmp_path):
    commit(tmp_path / "lib", "One", {"lib.py": 'def one():\n    """\n    >>> 1\n    2\n    """\n'})
    (cause,) = copy_of(built, tmp_path / "workspace").add(str(tmp_path / "lib")).failed.values()
    assert cause.startswith("It holds no tests")
    nested = "  ERROR: No matching distribution found for backend\n" + "See above.\n" * 6
    with pytest.raises(BuildError, match="No matching distribution found for backend"):
        run_tool(["sh", "-c", 'echo "$0"; false', nested], {}, "Downloading")
