select checkpoint as id, false_positive_rate, false_negative_rate
from error_rates
where audited > 0
qualify round = max(round) over (partition by checkpoint)
order by id
