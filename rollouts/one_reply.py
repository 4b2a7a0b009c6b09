"""`function` tasks without tools: the model's one reply holds the solution."""

import ast
import re
import textwrap

from ..environments.functions import FunctionNode, first_line, last_line, parse
from ..environments.git import make_patch
from ..environments.pools.functions import SOLUTION
from ..environments.trees import File, Tree
from ..warehouse.records import Action, Effort
from .client import Reply
from .conversation import Conversation
from .episodes import Message
from .prompts import render
from .tool_calls import without_thinking

# A block that the token limit cut off has no end. Nothing backtracks, since a policy may write
# one character by the thousand.
_BLOCK = re.compile(
    r"(?ms)(^[ \t]*+)?((?<!`)`{3,}+|(?<!~)~{3,}+)[ \t]*+([\w+./-]*+)[^\n`]{0,200}+\n"
    r"(.*?)(?:^[ \t]*+\2|\2[ \t]*+$|\Z)"
)


def request_for(prompt: str, effort: Effort) -> list[Message]:
    """It names the budget, or a policy could not tell one effort level from another."""
    how = render("one_reply", path=SOLUTION, tokens=min(effort.tokens, effort.reply_tokens))
    return [{"role": "user", "content": f"{prompt}\n\n{how}"}]


def take_reply(conversation: Conversation, reply: Reply | None, start: Tree, name: str) -> None:
    episode = conversation.episode
    conversation.add_up()
    episode.patch = b""
    if reply is None:
        return
    episode.final_message, episode.stop_reason = reply.text, "finished"
    if reply.usage.finish_reason == "length":
        conversation.truncate("token_budget")
    code = code_in(reply.text, name)
    if code.strip():
        episode.patch = solution_patch(start, whole_solution(start, code, name))
    changed = (SOLUTION,) if episode.patch else ()
    kind = "edit" if changed else "message"
    episode.actions.append(
        Action(turn=1, tool="reply", kind=kind, action=code, paths=changed, changed=changed)
    )


def code_in(reply: str, name: str) -> str:
    """The last block that defines the function, after the earlier ones that it may need."""
    text = without_thinking(reply).replace("\r\n", "\n")
    if _defines(text, name) and parse(text):
        return text  # any fence in it is part of a docstring
    blocks = [
        textwrap.dedent(code) if indent else code
        for indent, _, language, code in _BLOCK.findall(text)
        if language.lower() in ("", "py", "python", "python3", SOLUTION) or _defines(code, name)
    ]
    if defining := [number for number, code in enumerate(blocks) if _defines(code, name)]:
        helpers = [code for code in blocks[: defining[-1]] if _only_defines_others(code, name)]
        return "\n".join([*helpers, blocks[defining[-1]]])
    return blocks[0] if blocks else text


def whole_solution(start: Tree, code: str, name: str) -> str:
    """With the prompt's imports and helpers, which a reply may take as given."""
    prompt = start[SOLUTION].data.decode()
    if not _defines(code, name):
        return prompt + code  # the function's body, if anything
    given = parse(prompt) or parse(f"{prompt}    pass")
    if given is None or "from __future__" in code:
        return code
    lines = prompt.split("\n")
    parts = (
        "\n".join(lines[first_line(node) - 1 : last_line(node)])
        for node in given.body
        if not isinstance(node, ast.Expr) and getattr(node, "name", None) != name
    )
    missing = [part for part in parts if f"\n{part}\n" not in f"\n{code}\n"]
    return "\n\n".join([*missing, code])


def solution_patch(start: Tree, solution: str) -> bytes:
    text = solution if solution.endswith("\n") else f"{solution}\n"
    return make_patch(start, {**start, SOLUTION: File(text.encode(errors="replace"))})


def _defines(code: str, name: str) -> bool:
    return bool(re.search(rf"(?m)^((async )?def {name}\s*\(|{name}\s*=)", code))


def _only_defines_others(code: str, name: str) -> bool:
    module, kinds = parse(code), FunctionNode | ast.ClassDef | ast.Import | ast.ImportFrom
    return bool(
        module and not _defines(code, name) and all(isinstance(n, kinds) for n in module.body)
    )
