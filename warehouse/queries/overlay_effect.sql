from overlay_effect order by checkpoint, solve_rate_without, effort
