"""New inputs, made from recorded cases and kept within what the tests' inputs have in common.

A slot is one argument of one callable. Its domain is every literal that the tests passed there in a
call that did not raise. A new value has the type and the traits of the one it replaces, and its
numbers, lengths and pieces of text all lie within the domain.
"""

import ast
import itertools
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..environments.functions import syntax
from ..environments.guest.literals import LiteralWriter, Unwritable
from ..warehouse.records import Case

Slot = tuple[str, str, int]
_PIECES = re.compile(r"[0-9]+|[A-Z]+|[a-z]+|.", re.DOTALL)


class InputGenerator:
    def __init__(self, cases: Iterable[Case]) -> None:
        self._domains: dict[Slot, list[Any]] = defaultdict(list)
        for case in filter(_returns, cases):
            for slot, _, value in _literals(syntax(case.code)):
                self._domains[slot].append(value)

    def generate(self, seeds: list[Case], count: int, seed: str) -> dict[str, Case]:
        """Up to `count` new programs, each with the case that it was made from."""
        chance, seeds = random.Random(seed), list(filter(_returns, seeds))
        known = {case.code for case in seeds}
        made: dict[str, Case] = {}
        for case in chance.choices(seeds, k=6 * count) if seeds else ():
            code = self._variant(case.code, chance)
            if code not in known:
                made.setdefault(code, case)
            if len(made) == count:
                break
        return made

    def _variant(self, code: str, chance: random.Random) -> str:
        literals = list(_literals(syntax(code)))
        picked = chance.sample(literals, min(len(literals), chance.choice((1, 1, 2))))
        lines = [line.encode() for line in code.split("\n")]
        # A case is written one statement or header to a line, so a literal never spans two.
        for slot, node, value in sorted(picked, key=lambda item: -item[1].col_offset):
            try:
                text = LiteralWriter().write(_vary(value, self._domains[slot], chance)).encode()
            except Unwritable:
                continue
            line = lines[node.lineno - 1]
            lines[node.lineno - 1] = line[: node.col_offset] + text + line[node.end_col_offset :]
        return b"\n".join(lines).decode()


def _returns(case: Case) -> bool:
    return "value" in json.loads(case.expected)


def _literals(tree: ast.AST) -> Iterator[tuple[Slot, ast.expr, Any]]:
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        callee = call.func.value if isinstance(call.func, ast.Subscript) else call.func
        name = getattr(callee, "attr", None) or getattr(callee, "id", "")
        keywords = ((keyword.arg, keyword.value) for keyword in call.keywords)
        for position, node in (*enumerate(call.args), *keywords):
            try:
                value = ast.literal_eval(node)
            except (ValueError, TypeError):
                continue
            if name and node.lineno == node.end_lineno:
                yield (name, str(position), len(call.args)), node, value


def _vary(value: Any, domain: list[Any], chance: random.Random) -> Any:
    peers = [peer for peer in domain if type(peer) is type(value)] or [value]
    if type(value) is int and chance.random() < 0.7:
        return _number_among(value, peers, chance)
    if isinstance(value, str) and chance.random() < 0.7:
        return _cross(value, peers, chance)
    if not isinstance(value, list | tuple):
        return chance.choice(peers)
    varied = _rearrange(value, peers, chance) if chance.random() < 0.7 else chance.choice(peers)
    lengths = [len(peer) for peer in peers]
    fits = min(lengths) <= len(varied) <= max(lengths) and _traits(value) <= _traits(varied)
    return varied if fits else value


def _number_among(value: int, peers: list[int], chance: random.Random) -> int:
    low, high = min(peers), max(peers)
    near = chance.choice((value, chance.choice(peers))) + chance.choice((-1, 1))
    return near if low <= near <= high and chance.random() < 0.6 else chance.randint(low, high)


def _shape(pieces: list[str]) -> list[str]:
    return ["0" if p.isascii() and p.isdigit() else "A" if p.isalpha() else p for p in pieces]


def _cross(text: str, peers: list[str], chance: random.Random) -> str:
    """Replace one number or word with one that texts of the same shape have in that place."""
    pieces = _PIECES.findall(text)
    shape = _shape(pieces)
    alike = [other for other in map(_PIECES.findall, peers) if _shape(other) == shape] or [pieces]
    places = [index for index, kind in enumerate(shape) if kind in ("0", "A")]
    if not places:
        return text
    at = chance.choice(places)
    if shape[at] == "0":
        width = len(pieces[at])
        numbers = [int(other[at][:18]) for other in alike if len(other[at]) == width]
        pieces[at] = str(_number_among(int(pieces[at][:18]), numbers, chance)).zfill(width)
    else:
        pieces[at] = chance.choice(alike)[at]
    return "".join(pieces)


def _rearrange(value: list[Any] | tuple[Any, ...], peers: list[Any], chance: random.Random) -> Any:
    items = list(value)
    if not items:
        return value
    at = chance.randrange(len(items))
    # Items of mixed types, or a length that never varies, mark a record with a meaning per place.
    is_record = len(set(map(type, items))) > 1 or len(set(map(len, peers))) == 1
    step = "replace" if is_record else chance.choice(("replace", "drop", "repeat"))
    if step == "drop":
        del items[at]
    elif step == "repeat":
        items.insert(at, items[at])
    else:
        seen = [i for peer in peers for i in (peer[at : at + 1] if is_record else peer)]
        items[at] = _vary(items[at], seen, chance)
    return type(value)(items)


def _traits(items: list[Any] | tuple[Any, ...]) -> set[str]:
    """Properties that the code may be relying on."""
    traits = {"distinct"} if len(set(map(repr, items))) == len(items) else set()
    if len({len(item) if isinstance(item, list | tuple) else None for item in items}) <= 1:
        traits.add("rectangular")
    if len(set(map(type, items))) <= 1:
        traits.add("uniform")
    try:
        pairs = list(itertools.pairwise(items))
        traits |= {"ascending"} if all(a <= b for a, b in pairs) else set()
        traits |= {"descending"} if all(a >= b for a, b in pairs) else set()
    except TypeError:
        pass
    return traits
