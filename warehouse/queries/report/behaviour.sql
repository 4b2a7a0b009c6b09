select
    checkpoint, count(*) as rollouts, median(steps) as steps, median(edits) as edits,
    median(test_runs) as test_runs, median(steps_to_first_edit) as steps_to_first_edit,
    avg(tested_after_last_edit::int) as tested_after_last_edit
from behaviour
where list_contains($checkpoints, checkpoint)
group by checkpoint
