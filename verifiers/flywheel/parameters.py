"""What a function's signature and docstring say of one of its parameters."""

import ast
import re

from ...environments.functions import Function
from ...environments.guest.naming import is_private


def callee_name(function: Function) -> str:
    is_constructor = function.classes and function.node.name == "__init__"
    return function.classes[-1] if is_constructor else function.node.name


def positional(function: Function) -> list[ast.arg]:
    """As a caller passes them, so without `self`."""
    every = [*function.node.args.posonlyargs, *function.node.args.args]
    is_static = any(getattr(d, "id", "") == "staticmethod" for d in function.node.decorator_list)
    return every[bool(function.classes) and not is_static :]


def options_of(function: Function) -> list[tuple[ast.arg, ast.expr]]:
    """The public ones that may be passed by name or left out, with their defaults."""
    signature = function.node.args
    pairs = [
        *zip(signature.args[::-1], signature.defaults[::-1], strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    return [(a, default) for a, default in pairs if default and not is_private(a.arg)]


def declared_type(parameter: ast.arg, prose: str) -> str:
    """By its hint, or a Google, NumPy or Sphinx docstring. The type of its items is left out."""
    name = parameter.arg
    forms = (rf"^\s*{name} \((.*?)\):", rf"^\s*{name} : (.*)", rf":param (.*) {name}:")
    declared = re.search("|".join((*forms, rf":type {name}:(.*)")), prose, re.MULTILINE)
    text = ast.unparse(parameter.annotation) if parameter.annotation else ""
    text = text or " ".join(filter(None, declared.groups() if declared else ()))
    return re.sub(r"(?<!Optional)(?<!Union)\[.*\]| of .*", "", text)


def takes_an_iterable(function: Function, place: str, is_only_list: bool) -> bool:
    """The word alone will do, if the call has no other argument that it could mean."""
    signature, ordered = function.node.args, positional(function)
    if place.isdigit():
        found = ordered[int(place)] if int(place) < len(ordered) else signature.vararg
    else:
        found = next((a for a in (*ordered, *signature.kwonlyargs) if a.arg == place), None)
    if found is None:
        return False
    prose = ast.get_docstring(function.node) or ""
    if declared := declared_type(found, prose):
        return "iterable" in declared.lower()
    of_inputs = re.sub(r"(?i)\b(return|yield|produce|give)s?\b\W*(\w+ ){0,3}iterable", "", prose)
    return found.arg.startswith("iterable") or (is_only_list and "iterable" in of_inputs)
