create view checks as
select sequence as validation, * exclude (sequence, data_id)
from stored.checks;
