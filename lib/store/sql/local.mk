store_sql_sources =
