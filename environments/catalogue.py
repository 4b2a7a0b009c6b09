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
    "pypi:boltons==26.2.0",  # data structures and utilities
    "pypi:pydash==8.1.0",  # collections and strings
    "pypi:netaddr==1.3.0",  # network addresses
    "pypi:sqlparse==0.6.1",  # SQL
    "pypi:semver==3.2.2",  # version numbers
    "pypi:hyperlink==21.0.0",  # URLs
    "pypi:aniso8601==10.0.1",  # dates and intervals
    "pypi:cachetools==8.0.5",  # caches
    "pypi:marshmallow==4.4.0",  # serialisation
    "pypi:voluptuous==0.16.0",  # validation of data
    "pypi:glom==25.12.0",  # nested data
    "pypi:webob==1.8.11",  # web requests
    "pypi:python-box==8.1.0",  # dictionaries
    "pypi:pyrsistent==0.20.0",  # immutable collections
    "pypi:semantic-version==2.10.0",  # version ranges
    "pypi:w3lib==2.6.0",  # HTML and encodings
    "pypi:rfc3986==2.0.0",  # URIs
    "pypi:schema==0.7.8",  # schemas
    "pypi:isodate==0.7.2",  # dates and durations
    "pypi:funcy==2.1",  # sequences and decorators
    "pypi:algorithms==1.0.1",  # textbook algorithms
    "pypi:furl==2.1.4",  # paths and queries of URLs
    "pypi:hyperframe==6.2.1",  # HTTP/2 frames
    "pypi:bitmath==2.1.1",  # sizes of files
    "pypi:tinydb==4.9.0",  # a document store
    "pypi:boolean-py==5.0",  # Boolean algebra
    "pypi:parsy==2.2",  # parser combinators
    "pypi:geojson==3.3.0",  # shapes on maps
    "pypi:cssselect==1.6.0",  # CSS selectors
    "pypi:tomlkit==0.15.3",  # TOML
    "pypi:affine==3.0.1",  # plane geometry
    "pypi:h11==0.16.0",  # HTTP
    "pypi:uritools==7.0.3",  # URI components
    "pypi:mido==1.3.3",  # MIDI music
    "pypi:pyasn1==0.6.5",  # ASN.1
    "pypi:convertdate==2.5.1",  # calendars
    "pypi:mercantile==1.2.1",  # map tiles
    "pypi:xmltodict==1.1.1",  # XML
    "pypi:validators==0.36.0",  # checks of identifiers
    "pypi:tabulate==0.10.0",  # tables as text
    "pypi:inflection==0.6.1",  # English words
    "pypi:humanize==4.17.0",  # numbers in words
)
