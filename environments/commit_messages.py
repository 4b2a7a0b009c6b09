"""Takes out of a commit's words what points elsewhere: links, issues, other commits and people."""

import re

_MAX_BODY_CHARACTERS = 900
_TRAILER = re.compile(
    r"(?i)^\W*((signed-off|co-authored|reviewed|tested|reported|acked)-by|change-id|git-svn-id"
    r"|\(?cherry.picked|thanks|conflicts:)"
)
_POINTER = re.compile(
    r"(?i)[,(\[ ]*\b(?:(?:fix(?:es|ed)?|close[sd]?|resolve[sd]?|refs?|see|issue|bug|pr)[:,]? ?)*"
    r"(?:https?://\S+|(?<=issue )\d+|(?<=issue)\d+|\b(?=[a-f]*\d)[0-9a-f]{7,40}\b)[)\]]?"
    r"|[,(\[ ]*(?:\b(?:fix(?:es|ed)?|close[sd]?|resolve[sd]?|refs?|see|issue|bug|pr)[:,]? ?)*"
    r"(?:[\w/-]*#\d+|\S+@\S+\.\w+|(?<!\w)@[\w-]+(?=\W*$))[)\]]?"
)
_PREFIX = re.compile(r"^([*-] )?(fix|feat|chore|refactor|perf|test|docs)(\(.*?\))?!?: ")


def read_message(text: str) -> tuple[str, list[str]]:
    """The subject, which may be empty, and the first paragraphs of the body."""
    kept = []
    # A squashed branch lists its commits, which tell how the work went and not what it does.
    for paragraph in re.split(r"\n\s*\n", re.split(r"\n\n\* ", text)[0].replace("\n", "\n\n", 1)):
        lines = (line for line in paragraph.splitlines() if not _TRAILER.match(line))
        plain = " ".join(_POINTER.sub("", " ".join(lines)).split()).lstrip(".,:; ")
        kept.append("" if len(plain.split()) < 2 or "```" in plain else plain)
    subject, body = _PREFIX.sub("", kept[0]).strip(".,:- "), list(filter(None, kept[1:]))
    while sum(map(len, body)) > _MAX_BODY_CHARACTERS:
        body.pop()
    is_word = subject.partition(" ")[0].isalpha()
    return subject[0].upper() + subject[1:] if is_word else subject, body


def without_pointers(lines: list[str]) -> str:
    """Code without the comments that name an issue or a link."""
    comment = re.compile(r"(^|\s+)(#|//) ?.*(https?://|#\d+|(?i:issue|bug) ?\d+)[^\"']*$")
    pairs = ((line, comment.sub("", line)) for line in lines)
    return "\n".join(rest for line, rest in pairs if rest.strip() or not line.strip())
