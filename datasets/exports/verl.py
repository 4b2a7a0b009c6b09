"""`verl`: prompts for its `RLHFDataset`, and its configuration for taskmill's agent loop."""

from ...adapters.client import DEFAULT_PORT
from ..pages import render
from .job import Job
from .tables import EPISODE, TASK, TEXT, WHOLE, table, task_columns, task_rows

_LOOP = "- name: taskmill\n  _target_: taskmill.adapters.verl.AgentLoop\n"
# With the longest prompt, a response fits a context of 32,768 tokens.
_BATCH, _MAX_RESPONSE, _TOOL_TOKENS = 32, 24_576, 16_384
_COLUMNS = {
    **dict.fromkeys(("data_source", "agent_name", "ability"), TEXT),
    "reward_model": {"style": TEXT, "ground_truth": TEXT},
    "extra_info": {"index": WHOLE, **EPISODE},
    **TASK,
}


def write(job: Job) -> None:
    has_agents = False
    with table(job, "train", _COLUMNS) as train:
        for row in task_rows(job, "train"):
            columns = task_columns(job, row)
            has_agents |= columns["mode"] == "agent"
            own = {
                "data_source": "taskmill",
                "agent_name": "taskmill",
                "ability": "code",
                # It comes back in verl's dumps of rollouts, as `gts`.
                "reward_model": {"style": "rule", "ground_truth": row.task_id},
                "extra_info": {"index": train.length, **{name: columns[name] for name in EPISODE}},
            }
            train.add(row, columns | own)
    longest = max(level.effort.tokens for level in job.terms.levels)
    settings = render(
        "exports/verl.yaml",
        port=DEFAULT_PORT,
        batch=min(_BATCH, 8 * (train.length // 8) or train.length),
        response_tokens=min(_MAX_RESPONSE, longest + _TOOL_TOKENS * has_agents),
        has_mix=job.options.mix is not None,
    )
    (job.folder / "taskmill.yaml").write_text(settings)
    (job.folder / "agent_loop.yaml").write_text(_LOOP)
    job.add_section("Using it", render("exports/verl.md"))
