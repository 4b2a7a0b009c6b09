"""What a release offered, every later one does."""

import importlib
import inspect
import re

import pytest
from helpers import CHECKOUT, copy_of
from interface import MODULES, offered, released

from taskmill.api import Workspace


@pytest.fixture(scope="module")
def now(grown, tmp_path_factory):
    return offered(copy_of(grown, tmp_path_factory.mktemp("released") / "workspace"))


def test_no_released_name_is_gone(now):
    assert sorted(released() - now) == []


def test_every_name_that_is_offered_is_on_record(now):
    assert sorted(now - released()) == [], "tests/support/interface.py says how to add them"


def test_the_manual_lists_the_whole_python_api():
    listed = set(re.findall(r"`(\w+)", (CHECKOUT / "docs/python.md").read_text()))
    names = {name for module in MODULES for name in importlib.import_module(module).__all__}
    names |= {name for name, _ in inspect.getmembers(Workspace) if not name.startswith("_")}
    assert names - listed == set()
