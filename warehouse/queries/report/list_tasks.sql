select
    task_id, title, external_id, repo_id, path, kind, status, split, difficulty,
    round(solve_rate, 2) as solve_rate, verifier_version, rollouts, failed_checks, findings, is_new,
    new_rollouts, new_verifier, newly_quarantined
from listed_tasks
order by place
