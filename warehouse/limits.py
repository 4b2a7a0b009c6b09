"""How much taskmill reads of what a person, a model or another tool made. See docs/limits.md."""

MB, GB = 1 << 20, 1 << 30

# Files of tasks and rollouts, which are streamed.
MAX_ROWS_FILE_BYTES = 64 * GB
MAX_ROW_BYTES = 256 * MB  # some harnesses repeat the whole conversation at every step
MAX_BAD_ROWS = 100_000

# Files that are read whole.
MAX_TEXT_BYTES = 16 * MB
MAX_LOG_BYTES = 256 * MB
MAX_MANIFEST_BYTES = 2 * GB

MAX_NESTING = 100
# Copies of one row shrink about 200 times, and a run of one byte 1,000 times.
MAX_GZIP_RATIO, GZIP_GRACE_BYTES = 500, 64 * MB

MAX_PATCH_BYTES, MAX_PATCH_LINES, MAX_PATCH_FILES = 64 * MB, 5_000_000, 20_000
MAX_PATCH_PATH_BYTES, MAX_PATCH_DEPTH = 1024, 64
MAX_PATCH_SECONDS = 60  # of processor time, for git to apply it

# Trees are held in memory.
MAX_TREE_BYTES, MAX_TREE_FILES, MAX_TREE_DEPTH = 2 * GB, 500_000, 200
MAX_TASK_FILES_BYTES = 512 * MB

MAX_REQUEST_BYTES = 128 * MB  # the largest patch fits, also as base64


def in_units(size: int) -> str:
    unit, name = next(((u, n) for u, n in ((GB, "GB"), (MB, "MB")) if not size % u), (1, "bytes"))
    return f"{size // unit:,} {name}"
