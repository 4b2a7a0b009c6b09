"""An id is the same for the same thing on any machine, and another for anything else."""

import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import trajectories as made
from hypothesis import given
from hypothesis import strategies as st
from seeded import ANY_TEXT, seeded

from taskmill.api.finding_rollouts import Finder
from taskmill.api.shelf import Shelf
from taskmill.environments.candidates import task_id
from taskmill.environments.pools.swebench import read_commit
from taskmill.environments.trees import File, tree_id
from taskmill.rollouts.episodes import Group
from taskmill.warehouse.ids import digest

# Few signs, and those that the encoding itself uses, so that a weak one would collide.
CLOSE = st.text("01:-", max_size=3)
WORDS = st.sampled_from(["a", "b", "ab"])


def each_has_its_own(things, id_of, what_counts=lambda thing: thing):
    pairs = {(repr(what_counts(thing)), id_of(thing)) for thing in things}
    return len(pairs) == len(dict(pairs)) == len({name for _, name in pairs})


def splits(text):
    yield (text,)
    for at in range(1, len(text)):
        yield from ((text[:at], *rest) for rest in splits(text[at:]))


@seeded(60)
@given(st.text("012:-", max_size=6) | ANY_TEXT.map(lambda text: text[:6]))
def test_no_two_ways_to_split_a_text_or_leave_a_part_out_share_an_id(text):
    ways = [
        (*p[:at], *gap, *p[at:])
        for p in splits(text)
        for at in (0, 1)
        for gap in ((), [""], [None])
    ]
    assert each_has_its_own([*ways, (text, "-"), (text, None)], lambda parts: digest(*parts))


def test_ids_are_the_same_in_another_process_with_another_hash_seed():
    parts = [["é\ud800", 7, None], [], [""]]
    code = "import json; from taskmill.warehouse.ids import digest as d; "
    code += "print(*(d(*parts) for parts in json.loads(input())))"
    given = {"input": json.dumps(parts), "env": {"PYTHONHASHSEED": "7", "LC_ALL": "C"}}
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, **given)
    assert printed.split() == [digest(*one) for one in parts]


FILES = st.builds(File, CLOSE.map(str.encode), st.sampled_from(["file", "executable", "link"]))


@seeded(60)
@given(st.dictionaries(CLOSE, FILES, min_size=1, max_size=3), FILES)
def test_a_trees_id_follows_its_paths_contents_and_modes_and_not_their_order(tree, other):
    path, file = next(iter(tree.items()))
    others = [other, file._replace(mode=other.mode), file._replace(data=other.data)]
    trees = [tree, dict(reversed(tree.items())), {f"{p}0": f for p, f in tree.items()}]
    trees += [tree | {path: new} for new in others]
    assert each_has_its_own(trees, tree_id, lambda tree: sorted(tree.items()))


def near(*fields):
    """One tuple, and all that differ from it in one place."""
    return st.tuples(st.tuples(*fields), st.tuples(*fields)).map(
        lambda two: [
            (*two[0][:n], *two[1][n : n + 1], *two[0][n + 1 :]) for n in range(len(fields) + 1)
        ]
    )


@seeded(40)
@given(near(*[WORDS] * 6))
def test_a_made_tasks_id_follows_its_source_kind_and_change_and_not_its_machine(things):
    def id_of(thing):
        repo, tree, kind, change, build, python = thing
        built = SimpleNamespace(repo_id=repo, tree_id=tree, environment_id=build, python=python)
        return task_id(built, kind, change)

    assert each_has_its_own(things, id_of, lambda thing: thing[:4])


@seeded(40)
@given(near(*[WORDS] * 7))
def test_an_imported_tasks_id_does_not_follow_its_statement_tests_or_image(things):
    def id_of(thing):
        repo, commit, fix, statement, test, image, name = thing
        row = {"repo": f"own/{repo}", "base_commit": commit * 7, "patch": f"{made.PATCH}{fix}"}
        row |= {"problem_statement": statement, "FAIL_TO_PASS": [test], "image": image}
        return read_commit(row | {"instance_id": name, "test_patch": made.PATCH}).task_id

    assert each_has_its_own(things, id_of, lambda thing: thing[:3])


@seeded(40)
@given(near(WORDS, st.none() | WORDS, WORDS, WORDS, st.integers(0, 11), st.integers(1, 3)))
def test_a_sampled_rollouts_id_follows_its_group_and_index_and_not_its_verifier(things):
    def id_of(thing):
        return Group(*thing[:4], shown_version=thing[5]).rollout_id(thing[4])

    assert each_has_its_own(things, id_of, lambda thing: thing[:5])


@seeded(40)
@given(st.data(), st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=6))
def test_imported_rollouts_stay_apart_and_keep_their_ids_in_any_order_or_file(data, attempts):
    def ids(attempts, checkpoint="c", name="a.jsonl"):
        finder = Finder(checkpoint, None, {}, Shelf(io.BytesIO()))
        finder(Path(name), [("line 1", made.prediction(*attempt)) for attempt in attempts])
        return {arrival.rollout_id for arrival in finder.arrivals(None, None)}

    assert len(found := ids(attempts)) == len(attempts)
    assert ids(data.draw(st.permutations(attempts)), name="b.jsonl") == found
    assert ids(attempts[1:]) < found
    assert found.isdisjoint(
        ids(attempts, "d") | ids([(f"x{task}", patch) for task, patch in attempts])
    )
    assert found.isdisjoint(ids([(task, f"x{patch}") for task, patch in attempts]))
