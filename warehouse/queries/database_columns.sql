select table_name, list(column_name)
from duckdb_columns
where database_name = current_database() and schema_name = 'main'
group by all
