"""Finds, reads and writes `taskmill.toml`."""

import json
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ..datasets.exports.mixes import DIMENSIONS, DataMix, Phase
from ..datasets.quality.rules import RULES
from ..environments.sources import parse_source
from ..warehouse.errors import BadInput, unknown_choice
from ..warehouse.layout import SETTINGS_FILE, Layout, publishing
from ..warehouse.nesting import TooDeep, parse_toml
from ..warehouse.records import ToolKind
from ..warehouse.text_files import read_text
from .quality_settings import CheckSettings, OwnExpectation, QualitySettings
from .settings import Settings
from .source_settings import SourceSettings


def find_settings(workspace: Path) -> Path | None:
    """The workspace's own file, or else the one in the current folder."""
    return next((p for p in (workspace / SETTINGS_FILE, Path(SETTINGS_FILE)) if p.is_file()), None)


def read_settings(path: Path) -> Settings:
    try:
        values = parse_toml(read_text(path, "the settings file "))
    except TooDeep as error:
        raise BadInput(f"{path}: {error}. Flatten it.") from None
    except ValueError as error:
        raise BadInput(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, and a section a "
            "[heading]. `taskmill init` writes an example."
        ) from None
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        raise BadInput("\n".join(f"{path}: {_explain(e)}" for e in error.errors())) from None
    try:
        return _with_whole_paths(settings, path)
    except (ValueError, RuntimeError, OSError) as error:  # such as `~` before an unknown user
        raise BadInput(f"{path} has a path that cannot be followed ({error}). Mend it.") from None


def _with_whole_paths(settings: Settings, path: Path) -> Settings:
    files = [
        str(path.resolve().parent / Path(f).expanduser()) for f in settings.split.never_train_files
    ]
    split = settings.split.model_copy(update={"never_train_files": files})
    sources = [_anchor(source, path) for source in settings.sources]
    tables = {
        str((path.resolve().parent / Path(key).expanduser()).resolve())
        if key.startswith((".", "~", "/"))
        else key: _with_dockerfile(table, path.resolve().parent)
        for key, table in settings.source.items()
    }
    return settings.model_copy(update={"sources": sources, "source": tables, "split": split})


def _with_dockerfile(table: SourceSettings, folder: Path) -> SourceSettings:
    """A path that starts with ./, ../, ~ or / is no path in the repository."""
    if not (table.dockerfile or "").startswith(("./", "../", "~", "/")):
        return table
    whole = (folder / Path(table.dockerfile or "").expanduser()).resolve()
    return table.model_copy(update={"dockerfile": str(whole)})


def _anchor(text: str, path: Path) -> str:
    """A folder is relative to the file that names it."""
    try:
        source = parse_source(text, path.resolve().parent)
    except BadInput as error:
        # A disk that is not mounted tonight must not stop the other sources. A bare word that is
        # no folder is more likely a package without its `pypi:`.
        if "/" in text and not text.strip().startswith("pypi:"):
            return str((path.resolve().parent / Path(text.strip()).expanduser()).resolve())
        raise BadInput(f"{path}: sources: {error}") from None
    return source.location if source.kind == "folder" else text


def _explain(error: ErrorDetails) -> str:
    if error["loc"][0] == "mixes":
        return _explain_mix(error)
    if error["loc"][:2] in (("quality", "checks"), ("quality", "expectations")):
        return _explain_check(error)
    *parents, last = (part for part in error["loc"] if isinstance(part, str))
    key, section = ".".join([*parents, last]), Settings
    if parents == ["source"] and error["type"] == "value_error":
        return f"{key}: {error['msg'].removeprefix('Value error, ')}"
    if parents[:1] == ["source"] and parents[2:] == ["variables"]:
        return f"{key}: a variable's value must be a text in quotes."
    if key == "source" or parents == ["source"]:
        return f"{key}: this must be a table such as [source.my-library]. Sources go in `sources`."
    if parents == ["imports", "tools"]:
        return f"{key}: {unknown_choice('kind of tool', str(error['input']), get_args(ToolKind))}"
    for name in parents[:1] if parents[:1] == ["source"] else parents:
        section = SourceSettings if name == "source" else _fields(section)[name].annotation
    if error["type"] == "extra_forbidden":
        return f"{key}: {unknown_choice('key', last, _fields(section))}"
    if error["type"] == "value_error":
        return f"{key}: {error['msg'].removeprefix('Value error, ')}"
    given = json.dumps(error["input"], default=str, ensure_ascii=False)
    schema = section.model_json_schema()["properties"][last]
    wanted = _valid_values(schema.get("anyOf", [schema])[0])
    if wanted is None:
        wanted = f"a table with {', '.join(_fields(_fields(section)[last].annotation))}"
    return f"{key}: {given} is not valid. Valid values: {wanted}."


def _explain_mix(error: ErrorDetails) -> str:
    path, problem = error["loc"], error["type"]
    key = ".".join(str(part + 1) if isinstance(part, int) else part for part in path)
    is_phase = path[2:3] == ("phases",) and len(path) > 3
    section, own = Phase if is_phase else DataMix, [str(p) for p in path[4 if is_phase else 2 :]]
    if problem == "value_error":
        return f"{key}: {error['msg'].removeprefix('Value error, ')}"
    if problem == "missing":
        return f"{key}: every phase needs a name."
    if problem == "extra_forbidden":
        return f"{key}: {unknown_choice('key', own[0], section.model_fields)}"
    if not own or own == ["phases"]:
        return f"{key}: this must be a table such as [mixes.NAME], or [[mixes.NAME.phases]]."
    if len(own) > 1:
        wanted = "a number, 0 or more. A name with a dot in it needs quotes"
    elif own[0] in DIMENSIONS:
        wanted = 'a table of weights, such as { NAME = 3, "*" = 1 }'
    else:
        schema = section.model_json_schema()["properties"][own[0]]
        wanted = _valid_values(schema.get("anyOf", [schema])[0])
    given = json.dumps(error["input"], default=str, ensure_ascii=False)
    return f"{key}: {given} is not valid. Valid values: {wanted}."


def _explain_check(error: ErrorDetails) -> str:
    path, problem = [str(part) for part in error["loc"]], error["type"]
    key, section = ".".join(path), CheckSettings if path[1] == "checks" else OwnExpectation
    if problem == "value_error":
        return f"{key}: {error['msg'].removeprefix('Value error, ')}"
    if problem == "missing":
        return f"{key}: this is missing. {section.model_fields[path[3]].description}"
    if len(path) < 4:
        word = 'a severity such as "warning", or ' * (section is CheckSettings and len(path) == 3)
        return f"{key}: this must be {word}a table such as [quality.{path[1]}.NAME]."
    if problem == "extra_forbidden":
        hint = " An expectation's own go in `arguments`." * (section is OwnExpectation)
        return f"{key}: {unknown_choice('key', path[3], section.model_fields)}{hint}"
    schema = section.model_json_schema()["properties"][path[3]]
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return f"{key}: {unknown_choice(path[3], str(error['input']), schema['enum'])}"
    given = json.dumps(error["input"], default=str, ensure_ascii=False)
    return f"{key}: {given} is not valid. Valid values: {_valid_values(schema)}."


def _valid_values(schema: dict[str, Any]) -> str | None:
    if "enum" in schema:
        return ", ".join(map(json.dumps, schema["enum"]))
    if schema.get("type") == "array":
        some = "one or more of " if "minItems" in schema else ""
        some = f"{schema['minItems']} to {schema['maxItems']} of " if "maxItems" in schema else some
        return f"a list of {some}{_valid_values(schema['items'])}"
    if "pattern" in schema:
        return (
            'a version such as "3.12"'
            if "3" in schema["pattern"]
            else "a name in quotes, with no spaces"
        )
    words = {"integer": "a whole number", "number": "a number", "boolean": "true, false"}
    noun = {**words, "string": "quoted texts", "object": "a table"}.get(schema.get("type", ""))
    if "maximum" in schema:
        return f"{noun} from {schema['minimum']} to {schema['maximum']}"
    return f"{noun}, {schema['minimum']} or more" if "minimum" in schema else noun


def _fields(section: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field for name, field in section.model_fields.items()}


def overridden(settings: Settings, section: str, **given: Any) -> Settings:
    """With those of a command's options that are not None in place of a section's settings."""
    values = settings.model_dump(by_alias=True)
    values[section] |= {key: value for key, value in given.items() if value is not None}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise BadInput("\n".join(map(_explain, error.errors()))) from None


def write_example(workspace: Path) -> Path:
    Layout(workspace).refuse_newer()
    path = workspace / SETTINGS_FILE
    if path.exists():
        raise BadInput(f"{path} is already there. Edit it, or move it away first.")
    with publishing(path) as draft:
        draft.write_text(example_settings())
    return path


def example_settings() -> str:
    """Every setting at its default, commented out."""
    defaults = Settings().model_dump(by_alias=True)
    lines = ["# taskmill's settings. Each line shows the default; uncomment it to change it."]

    def describe(key: str, field: Any, value: Any) -> None:
        if value is None:
            lines.extend(["", f"# {field.description} Not set by default.", f"#   {key} = ..."])
            return
        if isinstance(value, dict):
            text = "{ " + ", ".join(f"{name} = {item}" for name, item in value.items()) + " }"
        else:
            text = json.dumps(value)
        lines.extend(["", f"# {field.description}", f"# {key} = {text}"])

    for key, field in _fields(Settings).items():
        if not isinstance(defaults[key], dict):
            describe(key, field, defaults[key])
            continue
        if key in ("source", "mixes"):
            continue
        lines.extend(["", f"[{key}]"])
        for inner, inner_field in _fields(field.annotation).items():
            if (key, inner) not in (("quality", "checks"), ("quality", "expectations")):
                describe(inner, inner_field, defaults[key][inner])
    quality = QualitySettings.model_fields
    lines.extend(["", f"# {quality['checks'].description}", "[quality.checks]"])
    for name, own in defaults["quality"]["checks"].items():
        items = (f"{key} = {json.dumps(value)}" for key, value in own.items() if value is not None)
        lines.extend(["", f"# {RULES[name].description}.", f"# {name} = {{ {', '.join(items)} }}"])
    for table, field, section in (
        ("quality.expectations.my-check", quality["expectations"], OwnExpectation),
        ("source.my-library", Settings.model_fields["source"], SourceSettings),
        ("mixes.my-mix", Settings.model_fields["mixes"], DataMix),
    ):
        lines.extend(["", f"# {field.description}", f"# [{table}]"])
        lines += [f"#   {key}: {field.description}" for key, field in _fields(section).items()]
    return "\n".join(lines) + "\n"
