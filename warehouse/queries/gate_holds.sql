select
    * exclude (created_at),
    created_at <= $before and validation <= (
        select coalesce(max(validation), 0) from stored.validations where passed
    ) as lapsed
from stored.holds
order by check_name, subject, id
