"""The script that a sandbox starts. It loads this folder as a package under a name of its own."""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    del sys.path[0]  # so that our modules cannot shadow the repository's
    package = types.ModuleType("taskmill_guest")
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
    sys.modules[package.__name__] = package
    importlib.import_module("taskmill_guest.supervisor").serve()
