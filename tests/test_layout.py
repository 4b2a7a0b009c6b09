import ast
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import CHECKOUT

LAYERS = [
    "adapters",
    "warehouse",
    "environments",
    "rollouts",
    "verifiers",
    "datasets",
    "api",
    "flows",
    "cli",
]


def imports(path):
    package = ("taskmill", *path.relative_to(CHECKOUT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            yield [*base, *(node.module or "").split(".")]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_from_those_below_it(layer):
    found = [name for path in (CHECKOUT / layer).rglob("*.py") for name in imports(path)]
    assert {name[1] for name in found if name[0] == "taskmill"} <= set(
        LAYERS[: LAYERS.index(layer) + 1]
    )
    assert any(name[0] == "prefect" for name in found) == (layer == "flows")
    assert any(name[0] in ("ray", "prefect_ray") for name in found) == (layer == "flows")


def test_guest_code_needs_nothing_but_pytest():
    for path in (CHECKOUT / "environments/guest").glob("*.py"):
        for name in imports(path):
            is_own = name[:3] == ["taskmill", "environments", "guest"]
            assert is_own or name[0] in {*sys.stdlib_module_names, "pytest", "_pytest"}, (
                path,
                name,
            )


def test_the_checkout_does_not_hide_other_projects_packages():
    assert not (CHECKOUT / "verifiers/__init__.py").exists()
    code = "import importlib.util as u; print(u.find_spec('datasets').origin)"
    found = subprocess.run([sys.executable, "-c", code], cwd=CHECKOUT, capture_output=True)
    assert b"site-packages/datasets/__init__.py" in found.stdout


def test_the_command_line_loads_nothing_heavy_until_it_must():
    code = "import sys, taskmill.cli.main, taskmill.cli.commands; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"prefect", "pyarrow", "duckdb", "pandas", "pydantic"} & set(loaded.split())


def test_a_query_on_the_command_line_loads_only_duckdb(grown):
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("taskmill")]
    query = ["sql", "-w", grown.root, "select count(*) from tasks"]
    done = subprocess.run([*command, *query], capture_output=True, text=True, check=True)
    loaded = set(done.stderr.split())
    assert "duckdb" in loaded
    assert not {"prefect", "pyarrow", "pandas", "polars"} & loaded
