"""Lists what taskmill offers to programs. To add new names to `tests/released.txt`:

python tests/support/interface.py ANY_WORKSPACE_WITH_TASKS
"""

import dataclasses
import importlib
import inspect
import re
import sys
import typing
from pathlib import Path

import pydantic
import typer

from taskmill.api import Settings, Workspace
from taskmill.cli.commands import app
from taskmill.warehouse.catalogue import descriptions
from taskmill.warehouse.named_queries import named_queries, parameters_of

RELEASED = Path(__file__).parents[1] / "released.txt"
DOCS = Path(__file__).parents[2] / "docs"
MODULES = ("taskmill.api", "taskmill.adapters", "taskmill.verifiers.constraints")


def offered(workspace):
    """Pairs of a place and a name in it."""
    found = {*_python(), *_command("taskmill", typer.main.get_command(app))}
    found.update(_model("setting", Settings))
    with workspace.connect() as connection:
        for view in descriptions():
            columns = connection.sql(f"describe {view}").fetchall()
            found.update((f"view {view}", column[0]) for column in columns)
    for name, text in named_queries().items():
        found.update([("queries", name), *((f"query {name}", p) for p in parameters_of(text))])
    with workspace.gym() as gym:
        for route, (request, _) in gym._routes.items():
            found.update([("routes", route), *_model(f"route {route}", request)])
    return found


def released():
    lines = (line.partition(": ") for line in RELEASED.read_text().splitlines())
    return {(place, name) for place, _, names in lines for name in names.split()}


def _python():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield module.__name__, name
            value = getattr(module, name)
            if inspect.isfunction(value):
                yield from _function(name, value)
            elif inspect.isclass(value) and value is not Settings:
                yield from _class(name, value)


def _class(name, kind):
    """Of a class that taskmill hands out, only what the manual names."""
    is_made = name in ("Workspace", "Client")
    text = "".join(
        (DOCS / page).read_text() for page in ("overlays.md", "python.md", "training.md")
    )
    named = set(re.findall(r"[`.]([a-z]\w*)", text)) | ({"__init__"} if is_made else set())
    members = {*vars(kind), *getattr(kind, "__dataclass_fields__", ()), *_attributes(kind)}
    for member in members & named:
        yield name, member
        if inspect.isfunction(value := inspect.getattr_static(kind, member, None)) or isinstance(
            value, staticmethod
        ):
            yield from _function(f"{name}.{member}", getattr(kind, member))


def _attributes(kind):
    return re.findall(r"self\.(\w+)(?=[,:]| =)", inspect.getsource(kind))


def _function(place, function):
    """A parameter that may be given by position has its number, and a required one a `!`."""
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for number, p in enumerate(given):
        prefix = {p.KEYWORD_ONLY: "", p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind)
        is_required = p.default is p.empty and "*" not in (prefix or "")
        yield (
            f"{place}()",
            f"{f'{number}:' if prefix is None else prefix}{p.name}{'!' * is_required}",
        )
    if place.startswith("Workspace."):
        yield from _fields(f"{place}() gives", function.__annotations__.get("return"))


def _fields(place, kind, above=()):
    for inner in typing.get_args(kind):
        yield from _fields(place, inner, above)
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if not field.name.startswith("_") and field.name != "created_at":
            yield place, ".".join((*above, field.name))
            if not above:
                yield from _fields(place, field.type, (field.name,))


def _command(place, command):
    for parameter in command.params:
        yield from ((place, name) for name in (*parameter.opts, *parameter.secondary_opts))
    for name, inner in getattr(command, "commands", {}).items():
        yield place, name
        yield from _command(f"{place} {name}", inner)


def _model(place, kind):
    for inner in typing.get_args(kind):
        yield from _model(place, inner)
    if inspect.isclass(kind) and issubclass(kind, pydantic.BaseModel):
        for name, field in kind.model_fields.items():
            yield place, field.alias or name
            yield from _model(f"{place} {field.alias or name}", field.annotation)


if __name__ == "__main__":
    names = {}
    for place, name in sorted(offered(Workspace(sys.argv[1])) | released()):
        names.setdefault(place, []).append(name)
    RELEASED.write_text("".join(f"{place}: {' '.join(some)}\n" for place, some in names.items()))
