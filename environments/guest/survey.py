"""Run by an image's own Python, this prints what that is and what it has installed."""

import json
import sys
from importlib import metadata

if __name__ == "__main__":
    # The first on the path is the one that is imported.
    found = [*metadata.distributions()][::-1]
    versions = {str(each.metadata["Name"]).lower(): str(each.version) for each in found}
    facts = {"path": sys.executable, "version": sys.version_info[:2], "versions": versions}
    print(f"survey={json.dumps(facts)}")
