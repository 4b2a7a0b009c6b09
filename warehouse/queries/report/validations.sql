-- The last of them, oldest first.
select
    validation, v.passed, reasons, pool, quarantined, v.created_at, count(name) as checks,
    count(*) filter (not c.passed and severity = 'error') as errors,
    count(*) filter (not c.passed and severity = 'warning') as warnings
from validations v
left join checks c using (validation)
where validation > (select max(validation) - 60 from validations)
group by all
order by validation
