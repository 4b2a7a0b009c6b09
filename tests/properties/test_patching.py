"""Patches between any two trees, and damaged ones."""

from contextlib import suppress

from hypothesis import assume, example, given
from hypothesis import strategies as st
from seeded import damaged, seeded

from taskmill.api.patch_files import read_patch_to_grade
from taskmill.environments.git import apply_patch, make_patch
from taskmill.environments.patches import PatchError, patch_size, reversed_patch
from taskmill.environments.trees import File, changed_paths, in_the_way, links_leaving

NAMES = st.sampled_from(
    [
        *(
            "a",
            "b",
            "a b",
            " a",
            "a ",
            "é",
            "-x",
            'q"',
            "back\\slash",
            "tab\t",
            "new\nline",
            "cr\r",
        ),
        *("\udcff", "*", ":(x)", "dev", "null", ".gitignore", ".gitattributes", "x and y", "venv"),
    ]
)
PATHS = st.lists(NAMES, min_size=1, max_size=2).map("/".join)
LINES = st.sampled_from(
    [
        *(b"x", b"y", b"", b" ", b"\xff", b"-- a/x", b"++ b/x", b"++ /x", b"-- ", b"- ", b"*"),
        *(
            b"diff --git a/a b/a",
            b"@@ -1 +1 @@",
            b"\\ No newline at end of file",
            b"* text eol=crlf",
        ),
        *(b"Binary files a/a and b/a differ", b"GIT binary patch", b"* -diff", b"* ident", b"$Id$"),
    ]
)
TEXTS = st.builds(
    lambda lines, end, is_closed: end.join(lines) + end * is_closed,
    st.lists(LINES, max_size=9),
    st.sampled_from([b"\n", b"\n", b"\r\n", b"\r"]),
    st.booleans(),
)
MODES = st.sampled_from(["file", "executable"])
FILES = st.one_of(
    st.builds(File, TEXTS, MODES),
    st.builds(File, st.binary(max_size=9).map(lambda data: data + b"\0"), MODES),
    st.builds(File, st.sampled_from([b"a", b"b/a", b"no where", b"."]), st.just("link")),
)


@st.composite
def two_trees(draw, files):
    before = draw(st.dictionaries(PATHS, files, max_size=3))
    after = {}
    for path, file in before.items():
        edit = draw(st.sampled_from(["keep", "drop", "replace", "insert", "insert"]))
        if edit == "insert" and file.mode != "link":
            at = draw(st.integers(0, len(file.data)))
            file = file._replace(data=file.data[:at] + draw(TEXTS) + file.data[at:])
        if edit != "drop":
            after[path] = draw(files) if edit == "replace" else file
    after |= draw(st.dictionaries(PATHS, files, max_size=2))
    assume(before != after and not in_the_way(before, before) and not in_the_way(after, after))
    return before, after


PLAIN = two_trees(TEXTS.map(File))


@seeded(50)
@example(({"a /a": File(b"\0")}, {"a /b": File(b""), "a /c": File(b"x")}))
@given(two_trees(FILES))
def test_a_patch_turns_any_tree_into_any_other(trees):
    before, after = trees
    assert apply_patch(before, make_patch(before, after)) == after


@seeded(20)
@given(PLAIN)
def test_a_reversed_patch_of_text_undoes_it(trees):
    before, after = trees
    assert apply_patch(after, reversed_patch(make_patch(before, after))) == before


@seeded(20)
@example(({}, {".gitattributes": File(b"* -diff\n")}))
@example(({}, {'q"\t\\': File(b"x")}))
@given(PLAIN)
def test_a_patch_is_known_to_edit_the_files_whose_text_changes(trees):
    texts = [{path: file for path, file in tree.items() if file.data} for tree in trees]
    assert patch_size(make_patch(*trees))[0] == set(changed_paths(*texts))


@seeded(20)
@example(({}, {"a": File(b"-- a/x\r\n++ b/x\r\n")}), "utf-16", "\n")
@given(PLAIN, st.sampled_from(["utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]))
def test_a_patch_reads_alike_however_windows_saved_it(tmp_path, trees, encoding, end):
    trees = [{p: File(f.data.replace(b"\xff", "é".encode())) for p, f in t.items()} for t in trees]
    patch = make_patch(*trees)
    (tmp_path / "fix").write_bytes(patch.decode().replace("\n", end).encode(encoding))
    assert read_patch_to_grade(tmp_path / "fix") == patch


TREE = {"a": File(b"1\n2\n3\n"), "d/b": File(b"\0"), "gone": File(b"x")}
PATCH = make_patch(TREE, {"a": File(b"1\n4\n3\n"), "d/b": File(b"\0\1"), "d/l": File(b"b", "link")})
JUNK = [b"../", b"/", b"\n", b"\0", b'"', b".git/", b"9" * 30, b"160000", b"x" * 300, b"\\"]


@seeded(100)
@example(b"diff --git a/a b/b\n--- a/a\nnew file mode 100644\n+++ b/b\n@@ -0,0 +1 @@\n+x\n")
@given(damaged(PATCH, JUNK))
def test_a_damaged_patch_is_refused_or_gives_a_tree_that_can_be_written(patch):
    with suppress(PatchError):
        after = apply_patch(TREE, patch)
        assert not (links_leaving(after) or in_the_way(after, after))
        assert not {"", "..", ".git"} & {name for path in after for name in path.split("/")}
