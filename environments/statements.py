"""Writes a task's statement from recorded cases. The faulty code is never an input to it."""

import ast
import json
import math
import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ..warehouse.records import Case, Site
from .cases import Observation, describe_expected
from .functions import syntax
from .guest.literals import LiteralWriter, import_block
from .guest.values import decode


def _fence(text: str, language: str = "") -> str:
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks}{language}\n{text.rstrip()}\n{ticks}"


def code_span(text: str) -> str:
    text = " ".join(text.splitlines())
    ticks = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 else f"`{text}`"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"fence": _fence, "inline": code_span}


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.md.jinja").render(values)


@dataclass(frozen=True)
class Behaviour:
    verb: str  # gives, raises, or another phrase when there is no detail
    detail: str


def reproduction(cases: list[Case]) -> str:
    """A script that ends without an exception exactly when every case holds."""
    writer, parts, defined = LiteralWriter(max_items=math.inf), [], {}
    for case in cases:
        imports, _, body = case.code.partition("\n\n")
        writer.imports.update(imports.splitlines())
        *setup, last = syntax(body).body
        lines = []
        for node in setup:
            text = ast.unparse(node)
            if not isinstance(node, ast.FunctionDef) or node.decorator_list:
                lines.append(f"\n{text}\n" if "\n" in text else text)
            elif defined.get(node.name) != text:  # a helper that several cases use is given once
                defined[node.name] = text
                lines.append(f"\n{text}\n")
        lines.append(_assertion(last, case.expected, writer))
        parts.append("\n".join(lines).replace("\n\n\n", "\n\n").strip())
    gap = "\n\n" if any("\n" in part for part in parts) else "\n"
    return f"{import_block(writer.imports)}\n\n{gap.join(parts)}\n"


def _assertion(last: ast.stmt, expected: str, writer: LiteralWriter) -> str:
    wanted = json.loads(expected)
    if "raises" in wanted:
        writer.imports.add("import pytest")
        name = wanted["raises"].rpartition(".")[2]
        return f"with pytest.raises({name}):\n{textwrap.indent(ast.unparse(last), '    ')}"
    assert isinstance(last, ast.Expr)
    value, node = decode(wanted["value"]), last.value
    is_cast = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "bool"
    if isinstance(value, bool) and (is_cast or isinstance(node, ast.Compare)):
        test = node.args[0] if isinstance(node, ast.Call) else node
        claim = ast.unparse(test)
        return f"assert {claim}" if value else f"assert not {_operand(test)}"
    return f"assert {_operand(node)} {'is' if value is None else '=='} {writer.write(value)}"


def _operand(node: ast.expr) -> str:
    loose = isinstance(node, ast.Compare | ast.BoolOp | ast.IfExp | ast.Lambda)
    return f"({ast.unparse(node)})" if loose else ast.unparse(node)


def script_in(statement: str) -> str | None:
    """The reproduction, read back from a statement."""
    match = re.search(r"(?ms)^(`{3,})python\n(.*?)^\1$", statement)
    return match[2] if match else None


def bug_report(
    project: str, packages: tuple[str, ...], case: Case, actual: Observation, variant: int
) -> str:
    return render(
        "repair",
        project=project,
        packages=packages,
        variant=variant,
        subject=_subject(case.code) or project,
        script=reproduction([case]),
        expression=ast.unparse(_uncast(syntax(case.code).body[-1])),
        expected=_behaviour(describe_expected(case.expected)),
        actual=_behaviour(actual.describe()),
        early=bool(actual.seen.get("early")),
    )


def feature_request(
    project: str,
    packages: tuple[str, ...],
    stubs: list[Site],
    is_feature: bool,
    cases: list[Case],
    variant: int,
) -> str:
    return render(
        "feature" if is_feature else "implement",
        project=project,
        packages=packages,
        variant=variant,
        stubs=stubs,
        name=stubs[0].function,
        path=stubs[0].path,
        script=reproduction(cases),
    )


def _behaviour(phrase: str) -> Behaviour:
    verb, _, detail = phrase.partition(" ")
    return Behaviour(verb, detail) if verb in ("gives", "raises") else Behaviour(phrase, "")


def _uncast(last: ast.stmt) -> ast.AST:
    node = getattr(last, "value", None) if isinstance(last, ast.Expr) else None
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "bool":
        return node.args[0]
    return last


def _subject(code: str) -> str | None:
    """The part of the library that the reporter would name: a decorator, else their last call."""
    body = syntax(code).body
    library = {
        alias.name.partition(".")[0]
        for node in body
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if (getattr(node, "module", None) or alias.name).partition(".")[0]
        not in sys.stdlib_module_names
    }
    nodes = [node for statement in reversed(body) for node in ast.walk(statement)]
    decorators = [d for node in nodes for d in getattr(node, "decorator_list", ())]
    for used in (*decorators, *(node for node in nodes if isinstance(node, ast.Call))):
        name = re.sub(r"\[[^\]]*\]", "", ast.unparse(getattr(used, "func", used)))
        if re.fullmatch(r"[\w.]+", name) and name.partition(".")[0] in library:
            return name
    return min(library, default=None)
