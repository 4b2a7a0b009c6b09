"""The numbers and texts that code and docs mention. Mistakes gather at and beside them."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass

from ...environments.functions import Function

_MAX_NUMBER, _MAX_TEXT, _MAX_COUNT = 10**12, 24, 80


@dataclass(frozen=True)
class Constants:
    numbers: tuple[int, ...] = ()
    texts: tuple[str, ...] = ()

    def __or__(self, other: "Constants") -> "Constants":
        numbers, texts = (*self.numbers, *other.numbers), (*self.texts, *other.texts)
        return Constants(tuple(dict.fromkeys(numbers)), tuple(dict.fromkeys(texts)))


def constants_in(functions: Iterable[Function], prose: str = "") -> Constants:
    """With those of the module's own constants that the functions name."""
    values: list[object] = [int(digits) for digits in re.findall(r"\b\d{1,12}\b", prose)]
    values += [quoted for _, quoted in re.findall(r"""(["'`])([^"'`\n]+)\1""", prose)]
    for function in functions:
        nodes = [n for part in function.body for n in _without_messages(part)]
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        for node in function.module.node.body:
            if any(getattr(target, "id", "") in names for target in getattr(node, "targets", ())):
                nodes += ast.walk(node)
        values += [node.value for node in nodes if isinstance(node, ast.Constant)]
    numbers = [int(v) for v in values if isinstance(v, int | float) and abs(v) <= _MAX_NUMBER]
    texts = [part for value in values if isinstance(value, str) for part in _parts(value)]
    return Constants(
        tuple(dict.fromkeys(numbers))[:_MAX_COUNT], tuple(dict.fromkeys(texts))[:_MAX_COUNT]
    )


def _without_messages(node: ast.AST) -> Iterable[ast.AST]:
    if not isinstance(node, ast.Raise):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _without_messages(child)


def _parts(text: str) -> list[str]:
    """Of a regular expression, its words and the signs that it matches."""
    if not re.search(r"[\\\[(^$|*+?]", text) or len(text) == 1:
        return [text] if 0 < len(text) <= _MAX_TEXT else []
    plain = re.sub(r"\\[A-Za-z]|\(\?P?<\w+>|\(\?.|\{[\d,]+\}", "(", text)
    return re.findall(r"[A-Za-z0-9]{1,12}|(?<=\\).|[^\\\[\]()^$|*+?]", plain)
