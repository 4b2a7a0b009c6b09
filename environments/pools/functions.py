"""Rows of HumanEval, MBPP and EvalPlus, as a `solution.py` and a file of their original tests."""

import ast
import builtins
import json
import re
import sys
import textwrap
from dataclasses import asdict, dataclass
from typing import Any

from ...warehouse.ids import digest
from ..functions import FunctionNode, parse
from ..sources import repository_name
from ..statements import render
from .fields import Unreadable, text, texts, unix

SOLUTION, TESTS = "solution.py", "test_solution.py"


@dataclass(frozen=True)
class FunctionRow:
    external_id: str
    name: str
    prompt: str  # the solution file at the start
    solution: str
    tests: str
    test_ids: tuple[str, ...]
    preconditions: str | None

    kind = "function"

    @property
    def repo_id(self) -> str:
        family, is_named, _ = self.external_id.partition("/")
        return repository_name(family) if is_named else "functions"

    @property
    def source(self) -> str:
        return self.repo_id

    @property
    def task_id(self) -> str:
        return digest(self.external_id.lower(), self.kind, self.prompt, self.solution)

    @property
    def statement(self) -> str:
        return render(
            "function",
            name=self.name,
            prompt=self.prompt.strip("\n"),
            preconditions=self.preconditions,
        )

    @property
    def original(self) -> str:
        return json.dumps(asdict(self))


def read_function(row: dict[str, Any]) -> FunctionRow:
    external_id = text(row, "task_id").strip()
    prompt = unix(text(row, "prompt", "text"))
    solution = unix(text(row, "canonical_solution", "code"))
    listed = texts(row, "test_list")
    # Where a row has a list, its `test` may hold EvalPlus's extra inputs.
    checks = unix("\n".join(listed) or text(row, "assertion", "test"))
    if listed:  # MBPP as first published: plain words, and a number for an id
        external_id = f"Mbpp/{external_id}" if external_id.isdecimal() else external_id
        words = f"{prompt.strip()}\n{listed[0]}".replace("\\", "\\\\").replace('"""', r"\"\"\"")
        prompt = f'"""\n{words}\n"""\n'
    prompt = prompt if prompt.endswith("\n") else f"{prompt}\n"
    whole = prompt + solution + "\n" * (not solution.endswith("\n"))
    code, tests = _module(whole, "prompt and solution"), _module(checks, "tests")
    functions = {node.name: node for node in code.body if isinstance(node, FunctionNode)}
    called = (node.id for node in ast.walk(tests) if isinstance(node, ast.Name))
    name = text(row, "entry_point", required=False).strip() or next(
        (n for n in called if n in functions), ""
    )
    if name not in functions:
        raise Unreadable(
            f"Its solution does not define {f'`{name}`' if name else 'what its tests call'}."
        )
    setup = unix(
        "\n".join([*texts(row, "test_imports"), text(row, "test_setup_code", required=False)])
    )
    source, names = _test_file(name, prompt, code, _module(setup, "test set-up"), tests)
    contract = re.sub(r" *# \$_CONTRACT_\$", "", unix(text(row, "contract", required=False)))
    conditions = textwrap.indent(textwrap.dedent(contract).strip(), "    ")
    header = f"def {name}({ast.unparse(functions[name].args)}):"
    test_ids = tuple(f"{TESTS}::{test}" for test in names)
    return FunctionRow(
        external_id,
        name,
        prompt,
        whole,
        source,
        test_ids,
        f"{header}\n{conditions}" if conditions else None,
    )


def _module(source: str, what: str) -> ast.Module:
    if (module := parse(source)) is None:
        raise Unreadable(f"Its {what} cannot be read as Python.")
    return module


def _test_file(
    name: str, prompt: str, code: ast.Module, setup: ast.Module, tests: ast.Module
) -> tuple[str, list[str]]:
    """Its text and its tests' names. It has its own helpers, so a solution cannot bend them."""
    given = (parse(prompt) or parse(f"{prompt}    pass") or ast.Module([], [])).body
    body = [
        node
        for node in given
        if not isinstance(node, ast.Expr) and getattr(node, "name", "") != name
    ]
    body += [*setup.body, *(node for node in tests.body if not isinstance(node, ast.Assert))]
    assertions = [node for node in tests.body if isinstance(node, ast.Assert)]
    if checks := [n for n in tests.body if isinstance(n, ast.FunctionDef) and n.name == "check"]:
        names, given = ["test_original"], [argument.arg for argument in checks[-1].args.args[:1]]
        fixture = "" if given in ([], ["candidate"]) else f"(name={given[0]!r})"
        ending = [f"@pytest.fixture{fixture}\ndef candidate():\n    return {name}"]
        ending.append("test_original = check")
    elif assertions:
        names = [f"test_original_{number}" for number in range(1, len(assertions) + 1)]
        ending = [
            f"def {n}():\n    {ast.unparse(a)}" for n, a in zip(names, assertions, strict=True)
        ]
    else:
        raise Unreadable("Its tests have neither a `check` function nor an assertion.")
    read = {
        n.id for node in (*body, *assertions) for n in ast.walk(node) if isinstance(n, ast.Name)
    }
    free = read - _defined(body) - {name, *vars(builtins)}
    if free & _defined(code.body):  # the reference's imports or helpers, which a solution may lack
        kinds = ast.Import | ast.ImportFrom | ast.ClassDef | ast.Assign | FunctionNode
        body[:0] = [n for n in code.body if isinstance(n, kinds) and getattr(n, "name", "") != name]
    modules = sorted({"pytest"} | (free - _defined(body)) & sys.stdlib_module_names)
    imports = "\n".join(
        [*(f"import {module}" for module in modules), f"from solution import {name}"]
    )
    return "\n\n\n".join([imports, *map(ast.unparse, body), *ending]) + "\n", names


def _defined(body: list[ast.stmt]) -> set[str]:
    names = set()
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names.update(a.asname or a.name.partition(".")[0] for a in node.names)
        else:
            targets = getattr(node, "targets", ())
            names.update([getattr(node, "name", ""), *(getattr(t, "id", "") for t in targets)])
    return names
