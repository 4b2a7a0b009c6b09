select
    size, count(*) filter (status = 'admitted') as admitted,
    count(*) filter (status = 'admitted' and patch_only) as patch_only,
    count(*) filter (status = 'admitted' and split = 'held_out') as held_out,
    count(*) filter (status <> 'admitted') as out_of_use
from overlays
group by size
order by size
