select
    round, sum(false_positives) / nullif(sum(passes), 0) as false_positive_rate,
    sum(false_negatives) / nullif(sum(failures), 0) as false_negative_rate
from error_rates
where audited > 0 and round > (select max(round) - 30 from stored.rounds)
group by round
order by round
