"""The ways in which checkers of instructions are known to go wrong. See also `test_overlays`."""

import json
import random
from dataclasses import replace

import pytest
from episode_examples import EPISODE_EXAMPLES
from patch_examples import PATCH_EXAMPLES
from submissions import CORE, EDIT, FIX, body, constraint, did, evidence, result, said, sh, swap

from taskmill.rollouts.episodes import Episode
from taskmill.verifiers.constraints import Facts, kind
from taskmill.verifiers.constraints.checking import check
from taskmill.verifiers.constraints.registry import load_kinds
from taskmill.warehouse.errors import BadInput

EXAMPLES, KINDS = PATCH_EXAMPLES | EPISODE_EXAMPLES, load_kinds()
FACTS = Facts(evidence({}).change.before, "implement", ("pkg",), 2, requested={"total": ["legacy"]})


def outcome(*given, **more):
    return result(*given, **more).outcome


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("max_files", {}),
        ("max_files", {"limit": -1}),
        ("max_files", {"limit": "9"}),
        ("max_files", {"limit": 9, "other": 1}),
        ("marker_comment", {"marker": " "}),
        ("only_paths", {"paths": []}),
        ("quote_style", {"quotes": "curly"}),
    ],
)
def test_an_invalid_parameter_is_an_error_and_is_not_replaced(name, parameters):
    found = result(name, parameters, FIX)
    assert (found.outcome, "parameter" in found.reason) == ("error", True)


def test_no_check_draws_at_random():
    state = random.getstate()
    for name, (parameters, meeting, breaking) in EXAMPLES.items():
        for example in (meeting[0], breaking[0]):
            assert result(name, parameters, example) == result(name, parameters, example)
    assert random.getstate() == state


def test_an_unknown_kind_is_an_error():
    found = result("max_file", {"limit": 9}, FIX)
    assert (found.outcome, "max_files" in found.reason) == ("error", True)


def test_a_check_uses_the_frozen_parameters_even_if_no_draw_would_give_them():
    for limit, wanted in ((24, "fail"), (29, "pass")):
        assert limit not in KINDS["line_length"].choices["limit"]
        assert outcome("line_length", {"limit": limit}, FIX) == wanted


@pytest.mark.parametrize("name", [name for name in KINDS if KINDS[name].family == "message"])
def test_a_blank_message_meets_no_rule_about_messages(name):
    for blank in ("", " \n\r\n\t", None):
        assert outcome(name, EXAMPLES[name][0], said(blank)) == "fail"


@pytest.mark.parametrize("name", EPISODE_EXAMPLES)
def test_a_rule_that_needs_a_trajectory_never_passes_on_a_bare_patch(name):
    found = result(name, EXAMPLES[name][0], FIX)
    assert (found.outcome, bool(found.lacks)) == ("error", True)


def test_what_a_trajectory_does_not_record_is_not_taken_for_granted():
    assert outcome("no_commits", {}, did(EDIT, sh("git commit -am x", status=None))) == "error"
    assert outcome("one_commit", {}, did(EDIT, commits=("Fix",))) == "error"
    assert outcome("no_blind_retry", {}, did(sh("a", status=None), sh("a", status=None))) == "error"
    assert outcome("tests_last", {}, did(sh("./mend", changed=None), sh("pytest"))) == "error"


@pytest.mark.parametrize("name", [name for name in EXAMPLES if KINDS[name].meet])
def test_a_rule_that_asks_for_something_does_not_pass_when_nothing_is_done(name):
    idle = did(
        sh("true"), changes={}, commits=(), tree_status="", branch="main", final_message="No."
    )
    assert outcome(name, EXAMPLES[name][0], idle) in ("fail", "not_applicable")


def test_a_rule_about_code_does_not_apply_where_no_code_was_changed():
    assert outcome("no_new_imports", {}, {"notes.txt": ""}) == "not_applicable"


@pytest.mark.parametrize("name", EXAMPLES)
def test_no_submission_crashes_a_check(name):
    junk = "\0\ufeff\\ ${ `( <<E\n" + "[" * 3000
    codes = ("def (", junk, "", "x = " + "-" * 3000 + "1", "x = 1\r\n\x0c\ry = 2", None)
    for code in codes:
        steps = [EDIT, sh(junk, junk), sh(""), sh("git"), sh("python"), sh("pytest", "9" * 5000)]
        fields = {"final_message": junk, "commits": (junk, ""), "tree_status": junk, "branch": ""}
        found = result(name, EXAMPLES[name][0], did(*steps, changes={CORE: code}, **fields))
        assert found.outcome != "error", found


def test_code_that_does_not_parse_meets_no_rule_about_code():
    assert outcome("no_new_imports", {}, body("return (")) == "fail"


def test_a_check_that_raises_or_returns_a_verdict_is_an_error():
    @kind("scope", "Anything.")
    def raising(evidence):
        yield 1 / 0

    @kind("scope", "Anything.")
    def returning(evidence):
        return True

    for made in (raising, returning):
        assert check(constraint(made.name), evidence(FIX), {made.name: made}).outcome == "error"


def test_a_part_of_a_word_or_a_name_is_no_match():
    assert outcome("avoid_words", {"words": ["fix"]}, said("A prefix.")) == "pass"
    assert outcome("avoid_call", {"name": "sum"}, body("return summary(items)")) == "pass"
    assert outcome("avoid_program", {"program": "ls"}, did(EDIT, sh("lsof; false"))) == "pass"
    assert outcome("only_paths", {"paths": ["pk"]}, FIX) == "fail"


@pytest.mark.parametrize("name", KINDS)
def test_every_wording_says_exactly_the_parameters_that_the_check_gets(name):
    made = KINDS[name]
    assert len(made.wordings) > 1
    options = made.options(FACTS)
    assert options
    for wording in made.wordings:
        assert len({made.say(wording, parameters) for parameters in options}) == len(options)
    for parameters in options:
        assert made.problem_with(json.loads(json.dumps(parameters))) is None


def test_a_wording_that_has_drifted_from_its_check_is_refused():
    def at_most(evidence, limit):
        yield from ()

    for wording in ("At most three.", "At most {count}.", "At most {limit} in {path}."):
        with pytest.raises(BadInput, match="must state each parameter"):
            kind("scope", "At most {limit}.", wording, limit=[3])(at_most)


def test_a_result_names_the_version_of_its_check():
    kinds = {"no_todo": replace(KINDS["no_todo"], version=7)}
    assert check(constraint("no_todo"), evidence(FIX), kinds).checker_version == 7


@pytest.mark.parametrize(
    ("condition", "holding"),
    [
        ({"touches": ["pkg/a.py", "pkg/b.py"]}, FIX | {"pkg/b.py": ""}),
        ({"more_lines": 1}, body("a = 1\nreturn a")),
        ({"writes": "if"}, swap("x > 99", "x > 98")),
        ({"adds_function": None}, FIX | {"pkg/b.py": "def f(): ..."}),
    ],
)
def test_a_conditional_rule_counts_only_when_its_condition_holds(condition, holding):
    given = ("delete_file", {"path": "MANIFEST.in"})
    outcomes = [
        outcome(*given, changes, condition=json.dumps(condition))
        for changes in (FIX, holding, holding | {"MANIFEST.in": None})
    ]
    assert outcomes == ["not_applicable", "fail", "pass"]


def test_a_later_rule_is_not_held_for_or_against_an_agent_that_was_never_told():
    later = {"text": "No new files.", "replaces": "Anything goes."}
    told = Episode(messages=[{"role": "user", "content": "Instead:\n> No new files."}])
    assert outcome("no_new_files", {}, (FIX, told), **later) == "pass"
    assert outcome("no_new_files", {}, FIX, **later) == "error"
