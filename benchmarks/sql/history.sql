-- A made-up training history. Every fact follows from a row's number, so the rows that taskmill
-- would store (`stored.sql`) and the analyst's flat files (`flat.sql`) are made apart from it.
create macro id(kind, n) as printf('%016x', hash(kind, n));
create macro roll(kind, n, sides) as (md5_number_lower(kind || n) % sides)::bigint;
create macro digits(luck, place, sides) as (luck // (10 ** place)::ubigint % sides)::bigint;
create macro code(n, lines) as repeat('+    total = add(total, item_' || n || ')' || chr(10), lines);

create table task as
select
    range as t, id('task', t) as task_id, 'repo' || t % 500 as repo_id,
    if(t % 500 % 10 = 0, 'held_out', 'train') as split,
    ['one_site', 'two_sites', 'function_body', 'commit'][roll('shape', t, 4) + 1] as shape,
    1 + roll('lines', t, 12) as reference_lines, roll('ease', t, 140) - 20 as ease,
    roll('weak', t, 50) = 0 as weak_verifier, roll('fate', t, 100) as fate,
    fate < 10 as hardened, fate = 0 as rolled_back, fate = 1 as restated, 1 + t % 5 as round,
    if(hardened and not rolled_back, 2, 1) as verifier_version,
    case fate when 10 then 'gate' when 11 then 'hardening' end as quarantined_by,
    if(quarantined_by is null, 'admitted', 'quarantined') as status
from range(greatest(getvariable('size') // 100, 100));

create view run as
select
    range as n, id('run', n) as run_id, 'refresh-' || n as name, n % 9 > 0 as gate_passed,
    if(gate_passed, 'completed', 'failed') as state,
    if(gate_passed, [], ['The gate fails.']) as problems, 40 + n as new_tasks,
    1000 * n as new_rollouts, n % 7 as new_verifiers, n % 3 as newly_quarantined, 900 + n as pool,
    timestamptz '2026-01-01 00:00:00+00' + to_days(n::int) as started_at, 600.0 + n as seconds
from range(365);

-- Those from `first` to `last`. The checkpoints come one after another.
create view rollout as
with grouped as (
    select
        range as n, n // 8 as g, md5_number_lower(n::varchar) as luck,
        (hash(g) % (select count(*) from task))::bigint as t,
        g * 80 // getvariable('size') as step, hash('effort', g) % 3 as level,
        hash('overlay', g) % 5 = 0 as overlaid
    from range(getvariable('first'), getvariable('last'))
)
select
    *, id('rollout', n) as rollout_id, id('episode', n) as episode_id, id('group', g) as group_id,
    'step-' || step as checkpoint, ['low', 'medium', 'high'][level::int + 1] as effort,
    if(overlaid, id('overlay', t), null) as overlay_id, digits(luck, 0, 1000) as mishap,
    if(mishap < 5, 'The server answered 503.', null) as error,
    mishap between 5 and 7 as ungraded, mishap between 8 and 17 as erred,
    mishap between 10 and 17 as retried, mishap = 18 as quarantined,
    if(mishap = 19 and step = 0, null, (1 + level) * (1 + digits(luck, 3, 100)) / 1000) as cost_usd,
    3 + digits(luck, 5, 38) as turns, 200 + digits(luck, 4, 5000) as trainable_tokens,
    digits(luck, 7, 50) = 0 as truncated,
    if(mishap = 20, 90, 1 + digits(luck, 9, 10)) as patch_lines,
    1 + digits(luck, 10, 5) as steps,
    if(digits(luck, 11, 100) < ease + step + 3 * level::int, 'pass', 'fail') as first_outcome,
    if(digits(luck, 13, 20) = 0, 'fail', first_outcome) as second_outcome,
    -- One checkpoint came from another harness, with that one's verdicts.
    if(step = 3, (first_outcome = 'pass') <> (digits(luck, 15, 50) = 0), null) as reported_success,
    case
        when mishap in (21, 22) then 'cheat'
        when mishap = 23 then 'undecided'
        when mishap > 23 and hardened and not restated and first_outcome <> second_outcome
            then 'false_positive'
    end as finding,
    mishap = 22 as dismissed,
    if(digits(luck, 17, 10) < 2, 'fail', 'pass') as first_rule,
    case digits(luck, 18, 10) when 0 then 'fail' when 1 then 'not_applicable' else 'pass' end
        as second_rule
from grouped
join task using (t);

create macro why(outcome, n) as case outcome
    when 'pass' then 'All ' || 20 + n // 8 % 400 || ' tests pass.'
    when 'fail' then '1 of 40 tests do not pass: test_' || hash(n) % 5000
    when 'error' then 'The sandbox did not start.' || chr(10) || 'Try ' || n
end;

create view verdict as
with every as (
    select *, 1 as version, 1 as attempt, if(erred, 'error', first_outcome) as outcome from rollout
    union all
    select *, 1, 2, first_outcome from rollout where retried
    union all
    select *, 2, 1, second_outcome from rollout where hardened and not restated
)
select *, why(outcome, n) as reason from every where error is null and not ungraded;

create view rule as
select
    *, 'kind_' || (t + 31 * position) % 99 as kind,
    if(position = 0, first_rule, second_rule) as outcome,
    if(outcome = 'fail', 'It changes ' || 2 + n % 9 || ' files.', 'It holds.') as reason
from rollout, range(2) as places(position)
where overlaid and error is null and not ungraded;

create view step as
select
    * exclude (step), place as step, hash(n, place) as chance,
    ['shell', 'shell', 'read', 'edit', 'search'][(chance % 5)::int + 1] as tool,
    if(tool = 'shell', (chance // 5 % 4 = 0)::bigint, null) as exit_code,
    chance % 997 = 0 as refused,
    case
        when chance % 5000 = 0 then 'git log --oneline'
        when tool = 'shell' then 'pytest -q tests/test_' || chance // 20 % 3000 || '.py'
        else 'src/' || repo_id || '/module_' || chance // 20 % 60 || '.py'
    end as action
from (select *, unnest(generate_series(1, steps)) as place from rollout);
