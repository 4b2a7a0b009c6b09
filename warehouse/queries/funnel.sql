select * from (
    select 'admitted' as result, count(*) as candidates from stored.tasks
    union all
    select reason, count(*) from rejections group by reason
)
order by result <> 'admitted', candidates desc, result
