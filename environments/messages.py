"""Where a function words its errors and warnings."""

import ast
from collections.abc import Iterator

from .functions import Function


def message_arguments(function: Function) -> Iterator[tuple[ast.expr, bool]]:
    """The first argument of each error that it raises or warning that it gives, and which it is."""
    for node in ast.walk(function.node):
        call = node.exc if isinstance(node, ast.Raise) else node
        is_warning = getattr(getattr(call, "func", None), "attr", "") == "warn"
        if isinstance(call, ast.Call) and call.args and (is_warning or call is not node):
            yield call.args[0], is_warning


def messages_in(function: Function) -> Iterator[tuple[ast.expr, str]]:
    """Each of those that is text, with the code that has the words."""
    values = {
        target.id: node.value
        for node in (*function.module.node.body, *ast.walk(function.node))
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name)
    }
    for given, is_warning in message_arguments(function):
        named = (values.get(getattr(inner, "id", "")) for inner in ast.walk(given))
        worded = next(filter(words_in, (given, *filter(None, named))), None)
        # An error's argument may be data, such as a key. A warning's never is.
        if worded := worded or (given if is_warning else None):
            yield given, ast.unparse(worded)


def words_in(node: ast.AST) -> list[str]:
    texts = (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant))
    return [text.strip() for text in texts if isinstance(text, str) and " " in text]
