"""`verl`: one Parquet file of prompts, for its `RLHFDataset` and taskmill's agent loop."""

from ..pages import render
from .job import Job
from .tables import EPISODE, TASK, TEXT, WHOLE, table, task_columns, task_rows

_COLUMNS = {
    **dict.fromkeys(("data_source", "agent_name", "ability"), TEXT),
    "reward_model": {"style": TEXT, "ground_truth": TEXT},
    "extra_info": {"index": WHOLE, **EPISODE},
    **TASK,
}


def write(job: Job) -> None:
    with table(job, "train", _COLUMNS) as train:
        for row in task_rows(job, "train"):
            columns = task_columns(job, row)
            own = {
                "data_source": "taskmill",
                "agent_name": "taskmill",
                "ability": "code",
                # It comes back in verl's dumps of rollouts, as `gts`.
                "reward_model": {"style": "rule", "ground_truth": row.task_id},
                "extra_info": {"index": train.length, **{name: columns[name] for name in EPISODE}},
            }
            train.add(row, columns | own)
    job.add_section("Using it", render("exports/verl.md"))
