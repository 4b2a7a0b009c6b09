"""Composition, which needs no sandbox."""

import json
import random
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest
from submissions import CORE, START, TESTS, body, constraint, evidence

from taskmill.api import Settings
from taskmill.verifiers.constraints import Facts, kind
from taskmill.verifiers.constraints.registry import load_kinds
from taskmill.verifiers.overlays.composing import Mix, compose
from taskmill.verifiers.overlays.ground import Ground
from taskmill.verifiers.overlays.trying import Trials
from taskmill.verifiers.overlays.worth import Worth

KINDS = load_kinds()
CHANGE = evidence(body("return legacy(items, 0, 0, 0) + start")).change


class MadeUpGround(Ground):
    facts = Facts(CHANGE.before, "implement", ("pkg",), 2, requested={"total": ["legacy"]})
    _solved, _quick_test = CHANGE.after, TESTS
    _examples = [f"assert total([{n}]) == {n}\n" for n in range(4)]  # noqa: RUF012


def trials(kinds=KINDS, **rollouts):
    ground = MadeUpGround(SimpleNamespace(task=SimpleNamespace(task_id="t")))
    return Trials(ground, kinds, Settings(rollouts=rollouts).rollouts.rules)


def draws(count, size=4, using=None, **given):
    values = Settings().overlays.model_dump() | {"kinds": list(KINDS)} | given
    mix, using = (
        Mix(**{n: values[n] for n in Mix.__dataclass_fields__ if n in values}),
        using or trials(),
    )
    return [compose(using, mix, random.Random(n), size, ()) for n in range(count)]


def kinds_in(overlays):
    return Counter(c.kind for overlay in overlays if overlay for c in overlay.constraints)


@pytest.fixture(scope="module")
def many():
    return draws(150, size=6)


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_can_be_met_and_broken(name):
    using = trials()
    options = [constraint(name, given) for given in KINDS[name].options(using.ground.facts)]
    assert any(using.fit([one]) and using.can_break(one) for one in options)


def test_a_rule_that_cannot_be_broken_or_cannot_be_met_is_never_drawn():
    @kind("scope", "Be good.")
    def free(evidence):
        yield from ()

    @kind("scope", "Be perfect.")
    def hopeless(evidence):
        yield "It is not."

    using = trials({**KINDS, "free": free, "hopeless": hopeless})
    assert set(kinds_in(draws(5, using=using, kinds=["free", "hopeless", "no_todo"]))) == {
        "no_todo"
    }


@pytest.mark.parametrize(
    "pair",
    [
        "no_new_tests regression_test",
        "no_new_comments marker_comment",
        "no_new_files test_placement",
        "no_deletions delete_file",
        "only_functions new_helper",
        "only_paths changelog_entry",
        "no_commits conventional_commits",
        "json_message bullet_count",
        "json_message status_line",
        "keep_docstrings docstring_sections",
    ],
)
def test_rules_that_contradict_each_other_never_stand_together_even_under_a_condition(pair):
    found = draws(12, kinds=pair.split(), conditional=0.5, patch_only=0)
    assert {len(overlay.constraints) for overlay in found} == {1}
    assert set(kinds_in(found)) == set(pair.split())


def test_the_seed_decides_the_draw(many):
    assert draws(3, size=6) == many[:3]
    assert len({overlay.overlay_id for overlay in many}) == len(many)
    assert {len(overlay.constraints) for overlay in many} == {6}


def test_a_size_that_the_mix_leaves_out_is_never_made():
    two = {"kinds": ["no_todo", "no_assert"]}
    assert draws(1, size=3, sizes=[0, 0, 1], **two) == [None]
    assert len(draws(1, size=3, sizes=[1, 0, 1], **two)[0].constraints) == 1


def test_each_rule_is_stated_once_at_its_place(many):
    seen = Counter()
    for overlay in many:
        texts = {"statement": overlay.instructions, "system": overlay.system}
        texts |= {"agents_file": overlay.agents_file}
        for each in overlay.constraints:
            first = each.replaces or each.text
            assert [place for place, text in texts.items() if first in (text or "")] == [
                each.placement
            ]
            assert (each.text in (overlay.later_message or "")) == bool(each.replaces)
            assert ("This rule applies only if" in each.text) == bool(each.condition)
            assert (each.family, each.placement) != ("trajectory", "agents_file")
            seen.update(
                [each.placement, bool(each.replaces) and "later", bool(each.condition) and "if"]
            )
        assert ("AGENTS.md" in (overlay.instructions or "")) == bool(overlay.agents_file)
    assert {"statement", "system", "agents_file", "later", "if"} <= seen.keys()


def test_parameters_do_not_depend_on_where_the_fix_lies():
    tree = evidence({"pkg/other.py": START[CORE].replace("__version__", "_other")}).change.after
    facts = Facts(tree, "repair", ("pkg",), 2)
    named = {name for name, each in KINDS.items() if "core" in json.dumps(each.options(facts))}
    assert named == {"bump_version"}  # which is where the version is
    assert not KINDS["only_functions"].options(facts) + KINDS["use_helper"].options(facts)


def test_a_rule_that_would_be_out_of_place_is_not_offered():
    tests_only = replace(MadeUpGround.facts, task_kind="write-tests")
    for name in ("bump_version", "changelog_entry", "max_growth", "max_changed_lines"):
        assert not KINDS[name].options(tests_only)
    generated = evidence({CORE: f"# file generated by a tool\n{START[CORE]}"}).change.after
    assert not KINDS["bump_version"].options(replace(MadeUpGround.facts, tree=generated))


def test_a_harness_that_returns_a_patch_gets_only_what_a_patch_can_show():
    for overlay in draws(20, patch_only=1):
        assert (overlay.patch_only, overlay.system, overlay.later_message) == (True, None, None)
        assert not {c.family for c in overlay.constraints} & {"trajectory", "commits", "message"}


def test_a_held_out_kind_appears_only_in_the_share_for_evaluation():
    held = {"held_out": ["no_todo"], "kinds": ["no_todo", "no_assert", "no_global"]}
    counts = [kinds_in(draws(20, evaluation=share, **held))["no_todo"] for share in (0, 0.5, 1)]
    assert (counts[0], 0 < counts[1] < 20, counts[2]) == (0, True, 20)


def test_what_solutions_meet_unasked_is_drawn_less():
    worth = Worth({("no_todo", None): (0, 100), ("no_assert", None): (80, 100)})
    found = kinds_in(draws(100, size=1, kinds=["no_todo", "no_assert"], worth=worth))
    assert 0 < found["no_todo"] < 15


def test_no_rule_needs_or_bans_a_command_that_the_shell_refuses():
    using = trials(allowed_commands=["python"])
    asked = ["one_commit", "no_commits", "diff_last", "no_installs", "branch_name", "tests_last"]
    assert set(kinds_in(draws(5, using=using, kinds=asked, patch_only=0))) == {"tests_last"}


def test_a_repository_keeps_its_own_agents_file():
    using = trials()
    using.ground.facts = replace(using.ground.facts, tree=evidence({"AGENTS.md": ""}).change.after)
    using.ground._solved = using.ground.facts.tree | {CORE: CHANGE.after[CORE]}
    assert not any(overlay.agents_file for overlay in draws(20, using=using))
