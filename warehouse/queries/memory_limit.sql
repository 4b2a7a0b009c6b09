-- Each thread needs some that cannot be spilled. DuckDB's own limit goes by the machine's memory.
set memory_limit = least(
    greatest(1200, 150 * current_setting('threads')),
    parse_formatted_bytes(current_setting('memory_limit')) // 1000000
) || 'MB'
