"""Restructures a function's body without changing what it does, to make right patches in bulk.

Each step looks at one statement and gives its replacement, or None wherever it cannot be sure
of keeping the order of evaluation and the scope of every name.
"""

import ast
import copy
import random
from collections.abc import Callable, Iterator

from taskmill.environments.functions import FunctionNode, syntax

Block = list[ast.stmt]
Fresh = Callable[[str], str]
Step = Callable[[ast.stmt, Fresh], Block | None]

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
# Code that uses these can see its own variables or the depth of the stack.
_INTROSPECTION = {"locals", "vars", "eval", "exec", "_getframe", "currentframe", "warn"}


def restructurings(function: FunctionNode, count: int, seed: str) -> list[str]:
    """Up to `count` bodies, each one to four steps away, unlike each other and the original."""
    chance, original = random.Random(seed), copy.deepcopy(function)
    original.body = original.body[ast.get_docstring(original) is not None :]
    if isinstance(original, ast.AsyncFunctionDef) or _names(original) & _INTROSPECTION:
        return []
    found = [_text(original.body)]
    for _ in range(20 * count):
        node = copy.deepcopy(original)
        for step in chance.sample(_STEPS, chance.randint(1, 4)):
            _apply(step, node, chance)
        if chance.random() < 0.3:
            _early_exit_to_else(node, chance)
        if chance.random() < 0.2:
            _into_inner_function(node)
        if (text := _text(node.body)) not in found:
            found.append(text)
        if len(found) > count:
            break
    return found[1:]


def _apply(step: Step, function: FunctionNode, chance: random.Random) -> None:
    """At one of the places where the step fits, if there is any."""
    places = [(block, index) for block in _blocks(function) for index in range(len(block))]
    chance.shuffle(places)
    for block, index in places:
        if replacement := step(copy.deepcopy(block[index]), _namer(function)):
            block[index : index + 1] = replacement
            return


def _blocks(node: ast.AST) -> Iterator[Block]:
    """Not those of a class, where a temporary would become an attribute."""
    for field in ("body", "orelse", "finalbody"):
        if isinstance(block := getattr(node, field, None), list) and block:
            yield block
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr | ast.ClassDef):
            yield from _blocks(child)


def _names(node: ast.AST) -> set[str]:
    fields = ("id", "arg", "attr", "name", "asname")
    return {getattr(part, field, None) or "" for part in ast.walk(node) for field in fields}


def _namer(function: FunctionNode) -> Fresh:
    taken = _names(function)

    def fresh(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    return fresh


def _text(block: Block) -> str:
    return ast.unparse(ast.fix_missing_locations(ast.Module(block, []))) + "\n"


def _code(text: str) -> Block:
    return syntax(text).body


def _assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _negated(test: ast.expr) -> ast.expr:
    """For use as a condition. `<` is not turned into `>=`, which sets and NaN tell apart."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    return ast.UnaryOp(ast.Not(), test)


def _value(statement: ast.stmt) -> ast.expr | None:
    """The expression that a statement evaluates before it does anything else."""
    return statement.value if isinstance(statement, ast.Return | ast.Assign | ast.Expr) else None


def _with_value(statement: ast.stmt, value: ast.expr) -> ast.stmt:
    other = copy.deepcopy(statement)
    assert isinstance(other, ast.Return | ast.Assign | ast.Expr)
    other.value = value
    return other


def _flip_branches(statement: ast.stmt, fresh: Fresh) -> Block | None:
    if not (isinstance(statement, ast.If) and statement.orelse):
        return None
    return [ast.If(_negated(statement.test), statement.orelse, statement.body)]


def _de_morgan(statement: ast.stmt, fresh: Fresh) -> Block | None:
    if not (isinstance(statement, ast.If | ast.While) and isinstance(statement.test, ast.BoolOp)):
        return None
    dual = ast.Or() if isinstance(statement.test.op, ast.And) else ast.And()
    statement.test = _negated(ast.BoolOp(dual, [*map(_negated, statement.test.values)]))
    return [statement]


def _split_condition(statement: ast.stmt, fresh: Fresh) -> Block | None:
    if not (isinstance(statement, ast.If) and isinstance(statement.test, ast.BoolOp)):
        return None
    first, *others = statement.test.values
    rest = ast.BoolOp(statement.test.op, others) if others[1:] else others[0]
    inner = ast.If(rest, copy.deepcopy(statement.body), copy.deepcopy(statement.orelse))
    if isinstance(statement.test.op, ast.And):
        return [ast.If(first, [inner], statement.orelse)]
    return [ast.If(first, statement.body, [inner])]


def _conditional_to_statement(statement: ast.stmt, fresh: Fresh) -> Block | None:
    if not isinstance(value := _value(statement), ast.IfExp):
        return None
    then, otherwise = _with_value(statement, value.body), _with_value(statement, value.orelse)
    return [ast.If(value.test, [then], [otherwise])]


def _short_circuit_to_statements(statement: ast.stmt, fresh: Fresh) -> Block | None:
    if not isinstance(value := _value(statement), ast.BoolOp):
        return None
    name = fresh("outcome")
    goes_on = _load(name) if isinstance(value.op, ast.And) else _negated(_load(name))
    rest: Block = []
    for operand in reversed(value.values[1:]):
        rest = [ast.If(goes_on, [_assign(name, operand), *rest], [])]
    return [_assign(name, value.values[0]), *rest, _with_value(statement, _load(name))]


def _comprehension_to_loop(statement: ast.stmt, fresh: Fresh) -> Block | None:
    value = _value(statement)
    if not isinstance(value, ast.ListComp | ast.DictComp):
        return None
    inside = [part for part in ast.walk(value) if part is not value]
    if any(isinstance(part, (*_SCOPES, *_COMPREHENSIONS, ast.NamedExpr)) for part in inside):
        return None
    # The loop's variables join the function's scope. The first iterable is already in it.
    outer = set(ast.walk(value.generators[0].iter))
    names = [part for part in inside if isinstance(part, ast.Name) and part not in outer]
    bound = sorted({name.id for name in names if isinstance(name.ctx, ast.Store)})
    renamed = {name: fresh(f"each_{name}") for name in bound}
    for name in names:
        name.id = renamed.get(name.id, name.id)
    result = fresh("collected")
    if isinstance(value, ast.ListComp):
        empty, body = "[]", _code(f"{result}.append({ast.unparse(value.elt)})")
    else:
        key = fresh("key")
        store = _code(f"{result}[{key}] = {ast.unparse(value.value)}")
        empty, body = "{}", [_assign(key, value.key), *store]
    for clause in reversed(value.generators):
        for test in reversed(clause.ifs):
            body = [ast.If(test, body, [])]
        body = [ast.For(clause.target, clause.iter, body, [])]
    return [*_code(f"{result} = {empty}"), *body, _with_value(statement, _load(result))]


def _for_to_while(statement: ast.stmt, fresh: Fresh) -> Block | None:
    if not isinstance(statement, ast.For) or statement.orelse:
        return None
    # The library may have an `iter` or a `next` of its own.
    module, cursor, item = fresh("builtins"), fresh("cursor"), fresh("upcoming")
    opening = _code(f"import builtins as {module}" if module != "builtins" else "import builtins")
    start = _assign(cursor, ast.Call(_load(f"{module}.iter"), [statement.iter], []))
    advance = _code(f"try:\n {item} = {module}.next({cursor})\nexcept StopIteration:\n break")
    body = [*advance, ast.Assign([statement.target], _load(item)), *statement.body]
    return [*opening, start, ast.While(ast.Constant(True), body, [])]


def _while_to_break(statement: ast.stmt, fresh: Fresh) -> Block | None:
    if not isinstance(statement, ast.While) or statement.orelse:
        return None
    if isinstance(statement.test, ast.Constant):
        return None
    leave = ast.If(_negated(statement.test), [ast.Break()], [])
    return [ast.While(ast.Constant(True), [leave, *statement.body], [])]


def _name_condition(statement: ast.stmt, fresh: Fresh) -> Block | None:
    if not isinstance(statement, ast.If) or isinstance(statement.test, ast.Name | ast.BoolOp):
        return None
    name = fresh("applies")
    return [_assign(name, statement.test), ast.If(_load(name), statement.body, statement.orelse)]


def _name_result(statement: ast.stmt, fresh: Fresh) -> Block | None:
    value = _value(statement)
    if not isinstance(statement, ast.Return) or not value:
        return None
    if isinstance(value, ast.Name | ast.Constant):
        return None
    name = fresh("answer")
    return [_assign(name, value), ast.Return(_load(name))]


def _name_operands(statement: ast.stmt, fresh: Fresh) -> Block | None:
    """Every operand gets a temporary, the callee too, so that they are evaluated in order."""
    value, before = _value(statement), []

    def named(operand: ast.expr, wanted: str = "part") -> ast.expr:
        if isinstance(operand, ast.Constant):
            return operand
        before.append(_assign(name := fresh(wanted), operand))
        return _load(name)

    if value is None or "super" in _names(value):
        return None
    if isinstance(value, ast.BinOp):
        value.left, value.right = named(value.left, "left"), named(value.right, "right")
    elif isinstance(value, ast.Compare) and len(value.ops) == 1:
        value.left = named(value.left, "left")
        value.comparators = [named(value.comparators[0], "right")]
    elif isinstance(value, ast.Call) and not any(isinstance(a, ast.Starred) for a in value.args):
        value.func = named(value.func, "call")
        value.args = [*map(named, value.args)]
    return [*before, statement] if before else None


_STEPS: list[Step] = [
    _flip_branches,
    _de_morgan,
    _split_condition,
    _conditional_to_statement,
    _short_circuit_to_statements,
    _comprehension_to_loop,
    _for_to_while,
    _while_to_break,
    _name_condition,
    _name_result,
    _name_operands,
]


def _early_exit_to_else(function: FunctionNode, chance: random.Random) -> None:
    places = [
        (block, index, statement)
        for block in _blocks(function)
        for index, statement in enumerate(block[:-1])
        if isinstance(statement, ast.If)
        and not statement.orelse
        and isinstance(statement.body[-1], _EXITS)
    ]
    if places:
        block, index, statement = chance.choice(places)
        statement.orelse = block[index + 1 :]
        del block[index + 1 :]


def _into_inner_function(function: FunctionNode) -> None:
    """The parameters are passed on, since the body may bind them again."""
    if "super" in _names(function):
        return
    given = function.args
    parameters = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    call = f"{_namer(function)('compute')}({', '.join(p.arg for p in parameters if p)})"
    (inner,) = _code(f"def {call}: pass")
    assert isinstance(inner, ast.FunctionDef)
    inner.body = function.body
    result = f"(yield from {call})" if _yields(function) else call
    function.body = [inner, *_code(f"return {result}")]


def _yields(node: ast.AST) -> bool:
    children = (child for child in ast.iter_child_nodes(node) if not isinstance(child, _SCOPES))
    return any(isinstance(child, ast.Yield | ast.YieldFrom) or _yields(child) for child in children)
