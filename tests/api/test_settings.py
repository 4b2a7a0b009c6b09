import re

import pytest

from taskmill.api import BadInput, Settings, Workspace
from taskmill.api.settings_file import example_settings, read_settings


@pytest.fixture
def path(tmp_path):
    return tmp_path / "taskmill.toml"


@pytest.mark.parametrize(
    "text, key, valid",
    [
        ('[sandbox]\nbackend = "vm"', "sandbox.backend", '"auto", "bwrap", "docker", "process"'),
        ("[pool]\nfactr = 3", "pool.factr", "Did you mean 'factor'? Valid values: seed_tasks"),
        ("[overlays]\nsizes = [0, 0]", "overlays.sizes", "above 0"),
        ("[overlays]\nsizes = [1, 1, 1, 1, 1, 1, 1]", "overlays.sizes", "a list of 1 to 6"),
        ("[overlays]\nfamilies = { styl = 1 }", "overlays.families.styl", "style"),
        ("[overlays]\nshare = 2", "overlays.share", "a number from 0 to 1"),
        ("[mixes.a]\nkind = { repar = 1 }", "mixes.a.kind", "Did you mean 'repair'?"),
        ("[mixes.a]\ndifficulty = { hard = 0 }", "mixes.a.difficulty", "above 0"),
        ("[mixes.a]\nsource = { a = -1 }", "mixes.a.source.a", "a number, 0 or more"),
        ("[mixes.a]\nkind = 3", "mixes.a.kind", "a table of weights"),
        ("[mixes.a]\nmax_repeats = 0", "mixes.a.max_repeats", "a whole number from 1 to 100"),
        ("[mixes.a]\nphase = []", "mixes.a.phase", "Did you mean 'phases'?"),
        ("[[mixes.a.phases]]\nweight = 1", "mixes.a.phases.1.name", "needs a name"),
        ('[[mixes.a.phases]]\nname = "x"\nwieght = 1', "mixes.a.phases.1.wieght", "'weight'?"),
        ('[mixes.a]\nphases = [{ name = "x" }, { name = "x" }]', "mixes.a.phases", "same name"),
        ("[mixes]\nrows = 5", "mixes.rows", "[mixes.NAME]"),
        ('[quality.checks]\nno_duplicate = "off"', "quality.checks", "mean 'no_duplicates'?"),
        ('[quality.checks]\ncost = "warn"', "quality.checks.cost.severity", "mean 'warning'?"),
        ("[quality.checks]\ncost = false", "quality.checks.cost", 'a severity such as "warning"'),
        ("[quality.checks]\ncost = { mx = 1 }", "quality.checks.cost.mx", "mean 'max'?"),
        ('[quality.checks]\ncost = { max = "1" }', "quality.checks.cost.max", "a number"),
        ("[quality.checks]\ncost = { max = -1 }", "quality.checks", "min 0, above its max -1"),
        ("[quality.checks]\nnot_flaky = { max = 1 }", "quality.checks", "has no min or max"),
        ("[quality.expectations.a]", "quality.expectations.a.expectation", "is missing"),
        ('[quality.expectations.cost]\nexpectation = "x"', "quality.expectations", "built-in"),
        ("[quality]\nmax_bad_share = 10", "quality.max_bad_share", "a number from 0 to 1"),
        ('workers = "2"', "workers", "a whole number, 0 or more"),
        ('[pool]\nkinds = ["fix"]', "pool.kinds", '"repair", "implement"'),
        ("[reward]\nlambda = 1", "reward.lambda", "a table with low, medium, high"),
        ("[reward.lambda]\nlow = -1", "reward.lambda.low", "a number, 0 or more"),
        ('sources = "pypi:a==1"', "sources", "a list of"),
        ('sources = ["toolz"]', "sources", "pypi:NAME==VERSION"),
    ],
)
def test_a_bad_setting_names_the_file_the_key_and_the_valid_values(path, text, key, valid):
    path.write_text(text)
    with pytest.raises(BadInput) as caught:
        Workspace(path.parent)
    assert str(caught.value).startswith(f"{path}: {key}: ")
    assert valid in str(caught.value)


def test_broken_toml_names_its_line(path):
    path.write_text("workers = 1\n[pool\n")
    with pytest.raises(BadInput, match="line 2"):
        read_settings(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(path, encoding, newline):
    path.write_text("# é\n[pool]\nfactor = 2\n", encoding, newline=newline)
    assert read_settings(path).pool.factor == 2


def test_a_folder_is_relative_to_the_file_that_names_it(path):
    (path.parent / "lib").mkdir()
    path.write_text('sources = ["lib"]\n[source."./lib"]\ndoctests = false')
    found = read_settings(path)
    assert found.sources == list(found.source) == [str(path.parent / "lib")]


def test_a_folder_that_is_missing_does_not_spoil_the_file(path):
    path.write_text('sources = ["./unmounted/lib"]')
    assert read_settings(path).sources == [str(path.parent / "unmounted/lib")]


def test_the_example_gives_the_defaults_commented_or_not(path):
    uncommented = re.sub(r"(?m)^# (\w+ = )", r"\1", example_settings())
    assert "\nlambda = {" in uncommented
    for text in (example_settings(), uncommented):
        path.write_text(text)
        assert read_settings(path) == Settings()
