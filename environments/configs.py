"""Reads a project's configuration files without running any of them."""

import ast
import configparser
from contextlib import suppress
from typing import Any

from ..warehouse.nesting import parse_json, parse_toml
from .functions import parse
from .trees import Tree


def text_in(tree: Tree, path: str) -> str:
    file = tree.get(path)
    if file is None or file.mode == "link":
        return ""
    # `pip freeze >` in PowerShell writes UTF-16.
    encoding = "utf-16" if file.data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return file.data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")


def table_in(tree: Tree, path: str, *keys: str) -> dict[str, Any]:
    """A table of a TOML, JSON or INI file. It is empty if the file is missing or unreadable."""
    found: Any = {}
    with suppress(ValueError, configparser.Error):
        if path.endswith(".toml"):
            found = parse_toml(text_in(tree, path))
        elif path.endswith(".json"):
            found = parse_json(text_in(tree, path))
        else:
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text_in(tree, path))
            found = {name: dict(parser[name]) for name in parser.sections()}
    return table_at(found, *keys)


def table_at(table: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def lines_of(value: Any) -> list[str]:
    """A list of texts, given as one or as lines."""
    items = value.splitlines() if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return []
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def setup_argument(tree: Tree, name: str) -> Any:
    """What setup.py gives for this keyword, if that is written out there."""
    module = parse(text_in(tree, "setup.py")) or ast.Module([], [])
    assignments = (node for node in ast.walk(module) if isinstance(node, ast.Assign))
    variables = {getattr(node.targets[0], "id", None): node.value for node in assignments}
    for node in ast.walk(module):
        if isinstance(node, ast.keyword) and node.arg == name:
            with suppress(ValueError, TypeError):
                return ast.literal_eval(variables.get(getattr(node.value, "id", ""), node.value))
    return None


def pytest_settings(tree: Tree) -> dict[str, Any]:
    """From the file that pytest itself would take."""
    for path, *keys in (
        *((name, "pytest") for name in ("pytest.toml", ".pytest.toml")),
        *((name, "pytest") for name in ("pytest.ini", ".pytest.ini")),
        ("pyproject.toml", "tool", "pytest", "ini_options"),
        ("pyproject.toml", "tool", "pytest"),
        ("tox.ini", "pytest"),
        ("setup.cfg", "tool:pytest"),
    ):
        if (found := table_in(tree, path, *keys)) or ("pytest." in path and path in tree):
            return found
    return {}
