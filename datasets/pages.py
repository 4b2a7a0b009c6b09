"""Templates for what people read: the HTML report and an export's dataset card."""

from pathlib import Path
from typing import Any

import jinja2

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=jinja2.select_autoescape(["html.jinja"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def _literal(text: str) -> str:
    """As Markdown code, which cannot end a table's cell or start a link or a tag."""
    return "`" + " ".join(text.replace("`", "'").replace("|", "\\|").split()) + "`"


TEMPLATES.filters["literal"] = _literal


def render(template: str, **values: Any) -> str:
    return TEMPLATES.get_template(f"{template}.jinja").render(values)
