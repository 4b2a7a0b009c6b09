"""Pinned, permissively licensed libraries whose source distributions build with no settings."""

STARTER_SOURCES = (
    "pypi:cachetools==8.0.5",
    "pypi:inflection==0.6.1",
    "pypi:isodate==0.7.2",
    "pypi:semver==3.2.2",
    "pypi:toolz==1.2.0",
)

# `grow --catalogue` takes them in this order, which puts the quick and plentiful first.
CATALOGUE = (
    "pypi:toolz==1.2.0",  # functional programming
)
