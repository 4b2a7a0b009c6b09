"""The `checkpoint` commands."""

from typing import Annotated, Literal

import typer

from ..warehouse.errors import BadInput
from ..warehouse.nesting import parse_json
from . import rollout_summaries
from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace

app = typer.Typer(help="Manage checkpoints.", no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command()
def add(
    name: Name,
    endpoint: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An OpenAI-compatible server. It makes NAME live."),
    ] = None,
    model: Annotated[str | None, typer.Option(help="As the server calls it.")] = None,
    key_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="The variable that holds its key.")
    ] = None,
    run: Annotated[str | None, typer.Option(help="Its training run.")] = None,
    step: Annotated[int | None, typer.Option(help="Its step in that run.")] = None,
    parent: Annotated[str | None, typer.Option(help="The checkpoint it was trained from.")] = None,
    description: Annotated[str | None, typer.Option()] = None,
    prompt_price: Annotated[
        float | None, typer.Option(metavar="USD", help="For a million prompt tokens.")
    ] = None,
    cached_price: Annotated[
        float | None, typer.Option(metavar="USD", help="For a million cached ones.")
    ] = None,
    output_price: Annotated[
        float | None, typer.Option(metavar="USD", help="For a million output tokens.")
    ] = None,
    effort: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LEVEL",
            help="low, medium (the default) or high, with any budgets, as in "
            "low:turns=10,tokens=4000,reply_tokens=1000,reasoning=low.",
        ),
    ] = None,
    tools: Annotated[
        Literal["auto", "native", "text"] | None, typer.Option(help="How it calls tools.")
    ] = None,
    functions: Annotated[
        Literal["one-reply", "agent"] | None, typer.Option(help="How it attempts function tasks.")
    ] = None,
    sampling: Annotated[
        str | None,
        typer.Option(metavar="JSON", help='More fields for each request: {"top_p": 0.95}.'),
    ] = None,
    live: Annotated[
        bool | None, typer.Option("--live/--not-live", help="Whether it may be sampled.")
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Add a checkpoint, or change what is given of one."""
    try:
        fields = None if sampling is None else parse_json(sampling)
    except ValueError:
        raise BadInput("""--sampling takes a JSON object, such as '{"top_p": 0.95}'.""") from None
    result = open_workspace(root, config).add_checkpoint(
        name,
        endpoint=endpoint,
        model=model,
        key_env=key_env,
        run=run,
        step=step,
        parent=parent,
        description=description,
        prompt_price=prompt_price,
        cached_price=cached_price,
        output_price=output_price,
        efforts=effort or (),
        tools=tools,
        functions=functions,
        sampling=fields,
        live=live,
    )
    finish(result, as_json, lambda row: rollout_summaries.checkpoints([row]))


@app.command("list")
def list_checkpoints(root: Root = DEFAULT, config: Config = None, as_json: AsJson = False) -> None:
    """List the checkpoints, oldest first."""
    finish(open_workspace(root, config).checkpoints(), as_json, rollout_summaries.checkpoints)


@app.command()
def retire(
    name: Name, root: Root = DEFAULT, config: Config = None, as_json: AsJson = False
) -> None:
    """Sample a checkpoint no more. Its rollouts stay."""
    result = open_workspace(root, config).retire_checkpoint(name)
    finish(result, as_json, lambda row: rollout_summaries.checkpoints([row]))
