"""Every check of the gate, against a real workspace that has its defect."""

import pytest
from defects import POOL_DEFECTS, ROW_DEFECTS, Bed, as_if_hardened, merge, text_of
from exported import sample_models
from helpers import copy_of, rows

from taskmill.api import Refused
from taskmill.datasets.exports import FORMATS
from taskmill.datasets.quality.rules import RULES

system = pytest.mark.system


def test_every_check_has_a_planted_defect():
    assert sorted([*ROW_DEFECTS, *POOL_DEFECTS]) == sorted(RULES)


@pytest.fixture(scope="module")
def sound(once, sampled, varied, adders, tmp_path_factory):
    """Three repositories, every kind that runs without an image, overlays, a model's rollouts."""
    workspace = copy_of(sampled, tmp_path_factory.mktemp("sound") / "workspace")
    merge(workspace, varied)
    merge(workspace, once("modelled", lambda root: sample_models(adders, root)))
    return workspace


@pytest.fixture(scope="module")
def planted(sound, tmp_path_factory):
    """The row `bad-NAME` has the defect of that check, and every check of rows is an error."""
    checks = {name: {"severity": "error", "max_bad_share": 1} for name in ROW_DEFECTS}
    checks["difficulty"]["min"] = 0
    workspace = copy_of(
        sound,
        tmp_path_factory.mktemp("planted") / "workspace",
        quality={"checks": checks},
        sandbox={"backend": "process", "allow_unisolated_code": True},  # a test counts its runs
    )
    bed = Bed(workspace)
    for name, plant in ROW_DEFECTS.items():
        plant(bed, f"bad-{name}")
        if RULES[name].table == "tasks" and name not in ("difficulty", "no_open_findings"):
            bed.group(f"bad-{name}", ["pass", "fail"])
    bed.task("good-task")
    bed.group("good-task", ["pass", "fail"])
    bed.overlay("good-overlay")
    bed.rollout("good-rollout")
    bed.plant()
    as_if_hardened(workspace, but="bad-hardened")
    return workspace, workspace.validate()


@pytest.fixture(scope="module")
def exports(planted):
    workspace, _ = planted
    # The slowest formats are asked for the planted rows alone.
    where = "regexp_matches(concat(task_id, overlay_id), 'bad-|good-')"
    options = {
        name: {"efforts": ["low"], "where": where} for name in ("harbor", "swebench", "verl")
    }
    options |= {"hf": {"keep_failed_groups": True}, "specforge": {"checkpoints": ["new"]}}
    return {
        name: text_of(workspace.export(name, **options.get(name, {})).folder) for name in FORMATS
    }


@system
def test_a_sound_pool_raises_no_alarm(sound, tmp_path):
    gate = copy_of(sound, tmp_path / "workspace").validate()
    assert [check.name for check in gate.checks if not check.passed] == []
    assert (gate.passed, gate.pool, gate.quarantined) == (True, 41, 0)


@system
@pytest.mark.parametrize("name", ROW_DEFECTS)
def test_a_bad_row_is_named_by_its_check_alone_and_reaches_no_export(planted, exports, name):
    (workspace, gate), bad = planted, f"bad-{name}"
    assert [check.name for check in gate.checks if bad in check.offenders] == [name]
    assert next(check.offenders for check in gate.checks if check.name == name) == (bad,)
    held = f"select check_name from quarantine where id = '{bad}' and quarantined_by = 'gate'"
    assert rows(workspace, held) == [(name,)]
    assert [format for format, text in exports.items() if bad in text] == []


@system
@pytest.mark.parametrize("name", FORMATS)
def test_the_bad_rows_block_no_others(planted, exports, name):
    assert planted[1].passed
    assert planted[1].quarantined == len(ROW_DEFECTS)
    assert "good-task" in exports[name]
    assert "good-rollout" in exports[name] or not FORMATS[name].rollouts
    assert "good-overlay" in exports[name] or not FORMATS[name].tasks


@system
@pytest.mark.parametrize("name", POOL_DEFECTS)
def test_an_unsound_pool_closes_the_gate(sound, tmp_path, name):
    plant, part = POOL_DEFECTS[name]
    workspace = copy_of(sound, tmp_path / "workspace", quality={"checks": {name: "error"}})
    plant(bed := Bed(workspace))
    bed.plant()
    with pytest.raises(Refused, match=f"{name} does not hold"):
        workspace.export("hf")
    failed = "select name, offenders, closed_gate from checks where not passed"
    assert rows(workspace, failed) == [(name, [part], True)]
    assert not (workspace.root / "exports").exists()
