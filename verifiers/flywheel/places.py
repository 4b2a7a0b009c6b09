"""The functions that a task is about, and those in which a solution is not the reference."""

import ast
from collections.abc import Iterable, Iterator

from ...environments.functions import Function, FunctionNode, Module, module_of
from ...environments.trees import Tree
from ...warehouse.records import Site
from ..changes import Change
from ..problems import Problem


def functions_at(tree: Tree, places: Iterable[Site]) -> list[Function]:
    return [
        function
        for place in dict.fromkeys(places)
        if place.path in tree and place.path.endswith(".py")
        for function in module_of(place.path, tree[place.path].data).functions
        if function.name == place.function
    ]


def places_of(problem: Problem) -> tuple[Site, ...]:
    """For a `function` task, all the functions in its file."""
    sites, tree = problem.task.sites, problem.bench.tree
    if problem.task.kind != "function":
        own = tuple(site for site in sites if problem.bench.is_library(site.path))
        # A commit may change nothing but a constant.
        return own or tuple(changed_places(problem.reference, problem.start_library))
    functions = module_of(sites[0].path, tree[sites[0].path].data).functions
    return tuple(dict.fromkeys(Site(sites[0].path, function.name) for function in functions))


def changed_places(reference: Tree, library: Tree) -> list[Site]:
    """With the functions that use a changed constant or import."""
    change = Change(reference, library)
    places = list(change.sites)
    for file in change.python:
        old, new = (module_of(file.path, data or b"") for data in (file.before, file.after))
        changed = {name for name, _ in set(_bindings(old)) ^ set(_bindings(new))}
        for function in old.functions if changed else ():
            used = (
                getattr(n, "id", None) or getattr(n, "attr", "") for n in ast.walk(function.node)
            )
            places += [Site(file.path, function.name)] * (not changed.isdisjoint(used))
    return list(dict.fromkeys(places))


def _bindings(module: Module) -> Iterator[tuple[str, str]]:
    """Each name in a statement outside the functions, with that statement."""
    pending = list(module.node.body)
    for node in pending:
        if isinstance(node, ast.ClassDef):
            pending += node.body
        elif isinstance(node, ast.Import | ast.ImportFrom):
            home = getattr(node, "module", "")
            yield from (
                (alias.asname or alias.name, f"{home} {alias.name}") for alias in node.names
            )
        elif not isinstance(node, FunctionNode):
            names = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
            yield from ((name, module.text(node)) for name in names)
