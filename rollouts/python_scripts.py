"""What a Python script does to files, programs and the network, said as shell commands."""

import ast
import re
import threading
import warnings
from collections.abc import Iterator

from .shell import parse, unwrap
from .shell_syntax import UNKNOWN, Command, locate

TEMPORARY, SITE = "/tmp/$TEMPORARY", "/$PREFIX/site-packages"

_MAX_SOURCE, _MAX_VALUE, _MAX_DEPTH = 200_000, 2000, 20
# Neither `ast.parse` nor the warning filters can be shared between threads.
_PARSING = threading.Lock()
_STARTS = re.compile(r"subprocess\.\w+|os\.(system|popen)")
# Functions that do to their first arguments what a program does.
_FUNCTIONS = {
    r"(requests|httpx|urllib\d?)(\.\w+)*\.(get|urlopen|urlretrieve|Request|stream)": "curl",
    r"os\.(remove|unlink)|shutil\.rmtree": "rm",
    r"shutil\.copy\w*": "cp",
    r"shutil\.move|os\.(rename|replace)": "mv",
    r"os\.(listdir|scandir)|glob\.i?glob": "ls",
    r"os\.walk": "find",
    r"\w+\.(read_parquet|scan_parquet|parquet\.read_table|ZipFile)|tarfile\.open": "cat",
}
# Methods of a path.
_METHODS = {"read_text": "cat", "read_bytes": "cat", "unlink": "rm", "iterdir": "ls"}
_JOINS = re.compile(r"(pathlib\.)?Path|os\.path\.(join|expanduser|abspath|realpath)|str")
_PLACES = {
    r"tempfile\..*": TEMPORARY,
    r"site\.get(user)?sitepackages|sysconfig\.get_paths?": SITE,
    r"(pathlib\.)?Path\.home": "~",
    r"os\.getcwd|(pathlib\.)?Path\.cwd": ".",
}


def python_commands(source: str, folder: str) -> list[Command]:
    """In the order of the text, whether or not they are reached. What is computed is `UNKNOWN`."""
    if len(source) > _MAX_SOURCE:
        return []
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        return list(_Script(folder).visit(tree))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


class _Script:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.imports: dict[str, str] = {}
        self.values: dict[str, str] = {}
        self.lists: dict[str, list[str]] = {}

    def visit(self, node: ast.AST) -> Iterator[Command]:
        match node:
            case ast.Import(names):
                self.imports |= {a.asname: a.name for a in names if a.asname}
            case ast.ImportFrom(module, names):
                self.imports |= {a.asname or a.name: f"{module}.{a.name}" for a in names}
            case ast.arg(name) | ast.Name(name, ast.Store()):
                self.values.pop(name, None)
                self.lists.pop(name, None)
            case ast.Assign([ast.Name(name)], value) | ast.withitem(value, ast.Name(name)):
                yield from self.visit(value)
                self.values[name], self.lists[name] = self.text(value), self.words(value)
                return
        for child in ast.iter_child_nodes(node):
            yield from self.visit(child)
        if isinstance(node, ast.Call):
            yield from self.call(node)

    def call(self, node: ast.Call) -> list[Command]:
        name, folder = self.dotted(node.func), self.folder
        named = {keyword.arg: self.text(keyword.value) for keyword in node.keywords}
        given = [self.text(argument) for argument in node.args]
        if name == "os.chdir" and given:
            self.folder = locate(folder, given[0])
        if _STARTS.fullmatch(name) and given:
            folder, words = locate(folder, named.get("cwd", ".")), self.words(node.args[0])
            return unwrap([Command(words, folder=folder)]) if words else parse(given[0], folder)
        for pattern, program in _FUNCTIONS.items():
            if re.fullmatch(pattern, name):
                return [Command([program, *given[: 1 + (program in ("cp", "mv"))]], folder=folder)]
        method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        if isinstance(node.func, ast.Attribute) and name not in ("io.open", "codecs.open"):
            given.insert(0, self.text(node.func.value))
        if not given:
            return []
        if "open" in (name, method):
            mode = named.get("mode", given[1] if given[1:] else "r")
            if re.fullmatch(r"[rbt]*[wax+][bt+]*", mode):
                return [Command(writes=given[:1], appends=True, folder=folder)]
            return [Command(["cat", given[0]], folder=folder)]
        if method in ("write_text", "write_bytes") or (
            name == "fileinput.input" and "inplace" in named
        ):
            return [Command(writes=[given[method == "input" and len(given) > 1]], folder=folder)]
        if method in ("glob", "rglob"):
            return [Command(["find", given[0], "-name", given[-1]], folder=folder)]
        return [Command([_METHODS[method], given[0]], folder=folder)] if method in _METHODS else []

    def dotted(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value)}.{node.attr}"
        return self.imports.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def words(self, node: ast.expr) -> list[str]:
        if isinstance(node, ast.List | ast.Tuple):
            return [self.text(element) for element in node.elts]
        return self.lists.get(node.id, []) if isinstance(node, ast.Name) else []

    def text(self, node: ast.expr, depth: int = 0) -> str:
        found = self._text(node, depth + 1) if depth < _MAX_DEPTH else UNKNOWN
        return found if len(found) <= _MAX_VALUE else UNKNOWN

    def _text(self, node: ast.expr, depth: int) -> str:
        match node:
            case ast.Constant(str(value)):
                return value
            case ast.Name(name):
                return self.values.get(name, UNKNOWN)
            case ast.JoinedStr(parts):
                return "".join(self.text(part, depth) for part in parts)
            case ast.BinOp(left, ast.Add() | ast.Div() as operator, right):
                between = "/" * isinstance(operator, ast.Div)
                return self.text(left, depth) + between + self.text(right, depth)
            case ast.FormattedValue(value):
                return self.text(value, depth)
            case ast.Subscript(value) if self.text(value, depth) == SITE:
                return SITE
            case ast.Attribute(value, "name") if self.text(value, depth) == TEMPORARY:
                return TEMPORARY
            case ast.Attribute(value, "__file__") if re.match(r"_?pytest\b", self.dotted(value)):
                return f"{SITE}/{self.dotted(value).replace('.', '/')}.py"
            case ast.Attribute() if self.dotted(node) == "sys.executable":
                return "python"
            case ast.Call(function, parts):
                name = self.dotted(function)
                if _JOINS.fullmatch(name):
                    return "/".join(self.text(part, depth) for part in parts) or "."
                return next((to for of, to in _PLACES.items() if re.fullmatch(of, name)), UNKNOWN)
        return UNKNOWN
