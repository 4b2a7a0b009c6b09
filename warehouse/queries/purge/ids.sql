-- The ids of the repository that goes by $names, and of its $waiting rollouts, by kind.
with names as (select unnest($names::varchar[]) as repo_id),
every_task as (
    select task_id, external_id, repo_id, source, kind from stored.tasks
    union all
    select task_id, external_id, repo_id, source, kind from stored.parked_tasks
),
own_tasks as (from every_task semi join names using (repo_id)),
other_tasks as (from every_task anti join own_tasks using (task_id)),
own_builds as (from stored.environments semi join names using (repo_id)),
-- Families of `function` tasks share one empty build, which has the name of the first.
borrowed as (
    select environment_id from stored.tasks anti join own_tasks using (task_id)
    union
    select base_id from stored.environments anti join names using (repo_id)
),
every_attempt as (
    select rollout_id, task_id, replaces, episode_id from stored.rollouts
    union all
    select rollout_id, task_id, replaces, episode_id from stored.parked_rollouts
),
placed as (
    select rollout_id from every_attempt semi join own_tasks using (task_id)
    union
    select unnest($waiting::varchar[])
),
own_rollouts as (
    from placed
    union
    select replaces from every_attempt semi join placed using (rollout_id)
),
found as (
    select 'repository' as kind, repo_id as id from names
    union all
    select 'task', task_id from own_tasks
    union all
    select 'external', external_id from own_tasks
    union all
    select 'unit', unit
    from (
        select repo_id as unit from names
        union select lower(external_id) from own_tasks where kind = 'function'
        except select lower(external_id) from other_tasks where kind = 'function'
    )
    union all
    select 'source', source
    from (
        select source from own_tasks
        union select source from stored.source_events semi join own_builds using (environment_id)
        except select source from other_tasks  -- terminal tasks may share an image
        except select source from stored.source_events anti join own_builds using (environment_id)
    )
    union all
    select 'build', environment_id from own_builds
    union all
    select 'environment', environment_id from own_builds anti join borrowed using (environment_id)
    union all
    select 'overlay', overlay_id from stored.overlays semi join own_tasks using (task_id)
    union all
    select 'rollout', rollout_id from own_rollouts
    union all
    select 'episode', episode_id
    from (
        select episode_id from every_attempt semi join own_rollouts using (rollout_id)
        except
        select episode_id from every_attempt anti join own_rollouts using (rollout_id)
    )
    union all
    select 'finding', finding_id
    from stored.findings
    where rollout_id in (from own_rollouts) or task_id in (select task_id from own_tasks)
    union all
    select 'lost_task', task_id from stored.verifiers anti join every_task using (task_id)
    union all
    select 'lost_overlay', overlay_id
    from stored.witnesses
    anti join stored.overlays using (overlay_id)
    union all
    select 'lost_environment', environment_id
    from (
        select environment_id from stored.baseline_tests
        union select environment_id from stored.function_coverage
        union select environment_id from stored.cases
    )
    anti join stored.environments using (environment_id)
    union all
    select 'lost_episode', episode_id
    from (
        select episode_id from stored.steps
        union select episode_id from stored.calls
        union select episode_id from stored.transcripts
    )
    anti join every_attempt using (episode_id)
    union all
    select 'lost_rollout', rollout_id
    from (
        select rollout_id from stored.verdicts
        union select rollout_id from stored.findings
        union select rollout_id from stored.constraint_results
        union select rollout_id from stored.given_rewards
        union select rollout_id from stored.divergences
        union select rollout_id from stored.reports
    )
    anti join every_attempt using (rollout_id)
)
select kind, list(distinct id) as ids from found where id is not null group by kind
