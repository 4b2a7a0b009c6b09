"""Records, the Parquet store and the SQL views over it."""
