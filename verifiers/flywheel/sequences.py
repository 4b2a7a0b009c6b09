"""Varies the order of calls on an object, with the steps that the tests take on its class."""

import ast
import builtins
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...environments.functions import syntax
from .programs import Program, callee_of, join, split

_MAX_STATEMENTS = 12
_ACTIONS = ast.Expr | ast.AugAssign | ast.Delete


@dataclass(frozen=True)
class _Step:
    imports: str
    statement: str
    variable: str
    is_last: bool  # so its value is one that a test looks at


class Steps:
    def __init__(self, programs: Iterable[Program]) -> None:
        self._by_class: dict[str, list[_Step]] = {}
        for program in programs:
            imports, statements = split(program.code)
            given = {a.name.partition(".")[0] for n in imports for a in getattr(n, "names", ())}
            for variable, (kind, made) in objects_in(statements).items():
                for node in statements[made + 1 :]:
                    names = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
                    if _is_action(node) and names - given - vars(builtins).keys() == {variable}:
                        head, is_last = "\n".join(map(ast.unparse, imports)), node is statements[-1]
                        step = _Step(head, ast.unparse(node), variable, is_last)
                        self._by_class.setdefault(kind, []).append(step)

    def rearranged(self, program: Program, chance: random.Random) -> Program:
        """With a step added, dropped, repeated or moved, or another look at the object after it."""
        if not self._by_class:
            return program
        imports, statements = split(program.code)
        objects = [item for item in objects_in(statements).items() if item[1][0] in self._by_class]
        if not objects or len(statements) >= _MAX_STATEMENTS:
            return program
        variable, (kind, made) = chance.choice(objects)
        step = chance.choice(self._by_class[kind])
        borrowed = syntax(step.statement).body[0]
        for node in ast.walk(borrowed):
            if isinstance(node, ast.Name) and node.id == step.variable:
                node.id = variable
        later = range(made + 1, len(statements))
        own = [at for at in later if _is_action(statements[at])]
        move = chance.choice(("add", "add", "look", "look", "drop", "repeat", "move"))
        if move == "look" and step.is_last:
            statements.append(borrowed)
        elif move in ("add", "look") or not own:
            statements.insert(chance.choice(later), borrowed)
        else:
            node = statements[at := chance.choice(own)]
            if move != "repeat" and at != later[-1]:
                del statements[at]
            if move != "drop":
                statements.insert(chance.randint(made + 1, len(statements) - 1), node)
            return program.with_code(join(imports, statements))
        return program.with_code(join([*imports, *syntax(step.imports).body], statements))


def objects_in(statements: list[ast.stmt]) -> dict[str, tuple[str, int]]:
    """Each variable that a call gives its value before the end: what was called, and where."""
    return {
        node.targets[0].id: (callee_of(node.value), at)
        for at, node in enumerate(statements[:-1])
        if isinstance(node, ast.Assign)
        and isinstance(node.targets[0], ast.Name)
        and isinstance(node.value, ast.Call)
    }


def _is_action(node: ast.stmt) -> bool:
    is_store = isinstance(node, ast.Assign) and not isinstance(
        node.targets[0], ast.Name | ast.Tuple
    )
    return is_store or isinstance(node, _ACTIONS)


def shorter(program: Program) -> Iterator[Program]:
    """Without one of its statements."""
    imports, statements = split(program.code)
    for at in range(len(statements) - 1):
        yield program.with_code(join(imports, statements[:at] + statements[at + 1 :]))
