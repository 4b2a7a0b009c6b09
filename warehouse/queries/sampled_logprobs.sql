-- NULL for a rollout of which a reply has none.
select
    rollout_id,
    case when count(logprobs) = count(*) then flatten(list(logprobs order by turn)) end as logprobs
from stored.attempts
left join stored.calls using (episode_id)
where rollout_id in (select unnest($rollout_ids::varchar[]))
group by rollout_id
