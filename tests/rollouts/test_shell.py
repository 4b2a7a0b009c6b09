"""The command lines here are only ever read as text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taskmill.rollouts.shell import has_option, operands, parse, refusal
from taskmill.rollouts.shell_syntax import split

ALLOWED = ("ls", "cat", "grep", "python", "find", "xargs", "timeout", "env", "bash", "git")
PIECES = [*"'\"`\\$(){}<>|&;#=\n ", "$(", "${", "((", "<<", "<<E", "\nE\n", ";;", "[[", "]]", "x"]
PIECES += [f"{word} " for word in ("if", "fi", "for", "in", "do", "done", "case", "esac", "cd")]
PIECES += [f"{word} " for word in ("function", "bash -c", "eval", "env", "find -exec", "python -m")]


def programs(line):
    return [command.program for command in parse(line) if command.words]


@pytest.mark.parametrize(
    "line",
    [
        "",
        "ls -l | grep py && cat a.py; echo done",
        "cd src && X=1 timeout 5 python -m pytest -q 2>&1 >/tmp/log",
        "cat $(find . -name '*.py') <(ls) `ls`",
        "find . -name '*.py' -exec grep -n x {} + | xargs -n 1 cat",
        "bash -c 'ls | grep x'",
        'for f in a b; do if [[ -f $f ]]; then cat "$f"; fi; done',
        "case $x in a|b) ls;; *) cat x;; esac",
        "echo 'sort; $(sort)' \"| sort\" \\; sort # ; sort",
        "cat > a.sh <<'E'\nsort\n$(sort)\nE is not the end\nsort\nE\nls",
        "cat <<-E\n\tsort\n\tE\nls",
        "python - <<E\nimport os\nE",
        "echo $((1 + 2)) $PATH; printf PATH",
        "ls \\\n  sort",
    ],
)
def test_a_line_of_allowed_programs_may_run(line):
    assert refusal(line, ALLOWED) is None


@pytest.mark.parametrize(
    "line",
    [
        "sort a",
        "ls | sort",
        "ls |& sort",
        "ls |\nsort",
        "ls && sort",
        "ls & sort",
        "ls\nsort",
        "(ls; { sort; })",
        "echo $(sort)",
        'echo "a `sort` b"',
        "echo ${x:-$(sort)}",
        "echo $((1 + $(sort)))",
        "cat <(sort)",
        "ls > $(sort)",
        "x=$(sort)",
        "x=(a $(sort))",
        "[[ -n $(sort) ]]",
        "for x in $(sort); do ls; done",
        "while ls; do sort; done",
        "case a in a) sort;; esac",
        "ls() { sort; }",
        "s'o'\\rt",
        "timeout -s KILL 5 sort",
        "env -i A=1 sort",
        "ls | xargs -I {} sort {}",
        "find . -exec ls {} \\; -exec sort {} +",
        "bash -ec 'env sort'",
        "bash <<'E'\nsort\nE",
        "echo sort | bash",
        "cat <<E\n$(sort)\nE",
        "cat <<'E'\ntext\nE\nsort",
        "cat <<A <<B\nA\nB\nsort",
    ],
)
def test_a_program_is_found_wherever_it_stands(line):
    assert refusal(line, ALLOWED).startswith("`sort` is not one of the allowed programs (bash, cat")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("./ls", "`./ls` is not one"),
        ("nohup ls", "`nohup` is not one"),
        ("$x a", "name the program"),
        ("x=ls; $x", "name the program"),
        ("eval ls", "name the program"),
        ('bash -c "$x"', "name the program"),
        ("cat a.sh | bash", "name the program"),
        ("PATH=. ls", "`PATH` may not"),
        ("export PATH=.", "`PATH` may not"),
        ("env PATH=. ls", "`PATH` may not"),
        ("PATH=. env ls", "`PATH` may not"),
        ("read PATH", "`PATH` may not"),
        ("printf -v PATH .", "`PATH` may not"),
        ("for PATH in .; do ls; done", "`PATH` may not"),
        ("echo 'a", "could not be parsed"),
        ("ls |", "could not be parsed"),
        ("if ls; then ls", "could not be parsed"),
        ("env -S 'ls -l'", "could not be parsed"),
    ],
)
def test_a_refusal_says_why(line, said):
    assert said in refusal(line, ALLOWED)


@pytest.mark.parametrize("piece", ["$(", "(", "${", '"$(', "env ", "ls;", "ls|"])
def test_a_line_too_deep_or_long_to_follow_is_refused(piece):
    assert "could not be parsed" in refusal(piece * 2100 + "ls", ALLOWED)


def test_commands_come_in_the_order_that_they_start():
    assert programs("timeout 5 cat $(ls) | python -m json.tool") == [
        "ls",
        "timeout",
        "cat",
        "python",
        "json.tool",
    ]


def test_a_cd_lasts_to_the_end_of_its_shell():
    commands, folder = split("cd a; (cd b; ls); cat x; cd /c; cd -")
    assert [(c.name, c.folder) for c in commands if c.name != "cd"] == [("ls", "a/b"), ("cat", "a")]
    assert folder == "a"


def test_redirections_and_known_variables_are_resolved():
    command = parse("f=out; cat <in >>$f.txt 2>&1 2>/dev/null")[-1]
    assert (command.words, command.reads, command.writes) == (["cat"], ["in"], ["out.txt"])
    assert parse("for f in src/*.py; do cat $f; done")[-1].words == ["cat", "src/*.py"]
    assert parse("for f in a b; do cat $f; done")[-1].words == ["cat", "$f"]


def test_options_are_read_in_clusters():
    assert operands(["-nA", "3", "-tcat", "x", "--", "-y"], "-A -t") == ["x", "-y"]
    assert has_option(["-rne"], "-e")
    assert has_option(["--regexp=x"], "-e --regexp")
    assert not has_option(["--extended", "e"], "-e")


@settings(max_examples=400, deadline=None, database=None, derandomize=True)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_no_text_makes_the_splitter_raise(line):
    if any(command.unreadable for command in parse(line)):
        assert refusal(line, ALLOWED)
