-- DuckDB 2 stores `if(...)` as a call, for which DuckDB 1 has no function.
create macro "if"(condition, yes, no) as case when condition then yes else no end;
