import shutil
import zipfile

from helpers import CHECKOUT

from taskmill.environments.installers import uv

PACKAGES = [
    "adapters",
    "api",
    "cli",
    "datasets",
    "environments",
    "flows",
    "rollouts",
    "verifiers",
    "warehouse",
]


def test_the_wheel_holds_every_source_file_query_and_template(index, tmp_path):
    copy = tmp_path / "source"
    for name in PACKAGES:
        shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    wanted = {f"taskmill/{path.relative_to(copy)}" for path in copy.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, copy)
    uv("build", "--wheel", "-o", tmp_path / "out", copy, doing="Building")
    with zipfile.ZipFile(next((tmp_path / "out").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == wanted
