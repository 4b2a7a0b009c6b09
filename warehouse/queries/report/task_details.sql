with chosen as (
    select task_id, title, difficulty, failed_checks, findings, is_new, rollouts, place
    from listed_tasks
    where place between $first and $last
),
own as (
    select
        task_id, external_id, repo_id, licence, kind, shape, status, status_reason, split, path,
        function, fault_by, statement_by, verifier_version, created_at,
        if(regexp_matches(source, '^(/|~|\.|file:)'), null, source) as source,
        left(statement, $longest) as statement, left(reference_patch, $longest) as reference_patch,
        left(reference_text, $longest) as reference_text,
        fail_to_pass[:20] as fail_to_pass, len(fail_to_pass) as failing
    from tasks
    where task_id in (select task_id from chosen)
),
history as (
    select
        task_id,
        list({
            'verifier_version': verifier_version, 'parent_version': parent_version, 'round': round,
            'reason': reason, 'rolled_back': rolled_back, 'weak': weak, 'created_at': created_at,
            'failing': len(fail_to_pass), 'passing': len(pass_to_pass), 'cases': len(case_ids),
            'changes': len(amendments), 'amendments': amendments[:20]
        } order by verifier_version desc)[:30] as verifiers
    from stored.versions
    where task_id in (select task_id from chosen)
    group by task_id
),
laid as (
    select
        task_id,
        list({
            'overlay_id': overlay_id, 'status': status, 'status_reason': status_reason,
            'split': split, 'constraints': [{'kind': c.kind, 'text': c.text} for c in constraints]
        } order by status = 'admitted', overlay_id)[:30] as overlays
    from overlays
    where task_id in (select task_id from chosen)
    group by task_id
),
found as (
    select
        task_id,
        list({
            'finding_id': finding_id, 'rollout_id': rollout_id, 'kind': kind, 'status': status,
            'why': why, 'code': code, 'reference': reference, 'rollout': rollout, 'path': path,
            'step': step, 'note': note, 'judge': judge, 'judge_reason': judge_reason
        } order by place)[:30] as evidence
    from listed_findings
    where task_id in (select task_id from chosen)
    group by task_id
),
graded as (
    select
        task_id, checkpoint, c.created_at as added, c.step, g.is_language_model, success, effort,
        rollout_id, overlay_id, outcome, left(reason, 600) as reason, constraints_met, cheated,
        outdated, quarantined, turns, cost_usd, nominal_cost
    from graded_rollouts g
    left join checkpoints c using (checkpoint)
    where task_id in (select task_id from chosen)
),
standings as (
    select task_id, list(standing order by added, step, checkpoint)[-100:] as standings
    from (
        select task_id, checkpoint, added, step, {
            'checkpoint': checkpoint, 'is_language_model': any_value(is_language_model),
            'rollouts': count(*), 'graded': count(success), 'solved': count(*) filter (success)
        } as standing
        from graded
        group by task_id, checkpoint, added, step
    )
    group by task_id
),
tried as (
    select
        task_id,
        list({
            'rollout_id': rollout_id, 'checkpoint': checkpoint, 'effort': effort,
            'is_language_model': is_language_model, 'overlay_id': overlay_id, 'outcome': outcome,
            'reason': reason, 'constraints_met': constraints_met, 'cheated': cheated,
            'outdated': outdated, 'quarantined': quarantined, 'success': success, 'turns': turns,
            'cost_usd': cost_usd, 'nominal_cost': nominal_cost
        } order by
            added, step, checkpoint, list_position(['low', 'medium', 'high'], effort), overlay_id,
            rollout_id
        ) as rollouts
    from graded
    where rollout_id in (select rollout_id from listed_rollouts where turn <= $most)
    group by task_id
)
select
    own.*, chosen.* exclude (task_id, rollouts), chosen.rollouts as rollout_count, verifiers,
    overlays, evidence, standings, tried.rollouts
from chosen
join own using (task_id)
left join history using (task_id)
left join laid using (task_id)
left join found using (task_id)
left join standings using (task_id)
left join tried using (task_id)
