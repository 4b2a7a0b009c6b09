from (from rounds order by round desc limit 30) order by round
