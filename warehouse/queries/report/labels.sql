select checkpoint, label, sum(steps) / sum(sum(steps)) over (partition by checkpoint) as share
from turns_by_label
where list_contains($checkpoints, checkpoint)
group by checkpoint, label
order by all
