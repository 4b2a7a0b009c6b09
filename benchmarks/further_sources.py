"""Builds 20 libraries that are not in the catalogue, with no settings. They were listed untried.

python benchmarks/further_sources.py NEW_WORKSPACE
"""

import sys

from taskmill.api import Workspace
from taskmill.cli.terminal import show_progress

LIBRARIES = """
base58==2.1.1 blinker==1.9.0 click==8.5.1 colorama==0.4.6 decorator==5.3.2
docopt==0.6.2 emoji==2.16.0 jinja2==3.1.6 markupsafe==3.0.4 platformdirs==4.16.0
pycodestyle==2.15.0 pyflakes==4.1.0 pyotp==2.12.5 python-dotenv==1.2.4 schedule==1.2.2
shortuuid==1.0.13 six==1.17.0 tenacity==9.2.1 termcolor==3.4.0 unidecode==1.4.0
"""
BUILT = "select repo_id, licence, stable_tests, excluded_tests, recorded_cases from environments"


def main(root: str) -> None:
    show_progress()
    workspace = Workspace(root)
    result = workspace.add(*(f"pypi:{name}" for name in LIBRARIES.split()))
    for row in workspace.sql(f"{BUILT} order by all").rows():
        print(*row)
    for name, cause in result.failed.items():
        print(f"{name}: {cause}")
    print(f"{len(result.built)} of {len(LIBRARIES.split())} build.")


if __name__ == "__main__":
    main(*sys.argv[1:])
