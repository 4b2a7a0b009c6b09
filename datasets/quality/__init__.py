"""The quality gate: Great Expectations suites over flat frames, and what follows from them."""
