-- Of the newest checkpoint that was measured on a kind. A language model goes before the search.
with chosen as (
    select u.*
    from stored.unasked u
    join checkpoints c using (checkpoint)
    qualify dense_rank() over (
        partition by kind order by c.is_language_model desc, c.created_at desc, checkpoint
    ) = 1
)
select kind, parameters, count(*) filter (broken) as broken, count(*) as checked
from chosen
group by grouping sets ((kind), (kind, parameters))
