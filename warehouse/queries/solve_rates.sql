select
    checkpoint, any_value(is_language_model) as is_language_model, effort,
    count(*) as rollouts,
    avg((outcome = 'pass')::int) filter (outcome <> 'error') as pass_rate,
    avg(success::int) as solve_rate,
    count(*) filter (outcome = 'error') as errors,
    avg(cost_usd) as mean_cost_usd,
    bool_or(nominal_cost) as nominal_cost
from graded_rollouts
-- Of a live run only its last step. `training_health` has them all.
where origin <> 'live'
    or checkpoint in (select arg_max(checkpoint, step) from given_rewards group by run)
group by checkpoint, effort
order by checkpoint, mean_cost_usd, effort
