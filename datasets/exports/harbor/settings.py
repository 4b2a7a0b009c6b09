"""A folder's `task.toml`."""

import json
from collections.abc import Mapping
from typing import Any

from ....verifiers.portable.submissions import ARCHIVE, TREE, collecting
from ....verifiers.problems import Problem
from ..job import Job
from ..rows import TaskRow
from .folders import Folder

_OFFLINE = {"network_mode": "no-network"}
_SECONDS_FOR_A_REPLY = 120
_BUILD_SECONDS, _COLLECT_SECONDS = 1800, 600
# The grader keeps its own limits, and makes a hang a failure. Harbor's limit would make it an
# error, so that lies above the most that they allow, which is for tests that the agent wrote.
_GRADER_SECONDS, _TIMES_THE_BASELINE = 9000, 400
_COMPILE_SECONDS = 3600  # the reference, and the patch for each try
# Beyond what a job may use: for a shell, or for the grader with a submission in memory.
_AGENT_MB, _GRADER_MB = 512, 1536


def task_settings(name: str, row: TaskRow, folder: Folder, job: Job) -> str:
    problem, effort = row.problem, row.level.effort
    agent: dict[str, Any] = {
        "timeout_sec": effort.turns * round(job.terms.rules.command_seconds + _SECONDS_FOR_A_REPLY)
    }
    shared = {**_OFFLINE, "build_timeout_sec": _BUILD_SECONDS}
    environment: dict[str, Any] = {**shared, "docker_image": folder.agent_image}
    grading: dict[str, Any] = {**shared, "docker_image": folder.verifier_image}
    if isinstance(problem, Problem):
        bench, times = problem.bench, sorted(test.seconds for test in problem.baseline.tests)
        seconds = _GRADER_SECONDS + _TIMES_THE_BASELINE * sum(times, bench.environment.load_seconds)
        seconds += _COMPILE_SECONDS * bool(bench.environment.build_command)
        memory = bench.limits.memory_mb
        agent |= {"user": "agent"}
        environment |= {"workdir": TREE, "memory_mb": memory + _AGENT_MB}
        grading |= {"memory_mb": memory + _GRADER_MB}
    else:
        # A row's patch may be compiled, and then the start.
        seconds = problem.settings.seconds if folder.is_shared else _GRADER_SECONDS
        environment |= {"workdir": problem.settings.workdir}
    verifier: dict[str, Any] = {"timeout_sec": round(seconds)}
    is_separate = not folder.is_shared
    if is_separate:
        command = collecting(in_own_image=not isinstance(problem, Problem))
        hook = {"command": command, "user": "root", "timeout_sec": _COLLECT_SECONDS}
        verifier |= {"environment_mode": "separate", "user": "root", "collect": [hook]}
    elif not isinstance(problem, Problem):
        verifier |= {"environment_mode": "shared", "env": problem.settings.variables}
    tables = {
        "": {"schema_version": "1.4", "artifacts": [ARCHIVE] if is_separate else None},
        "task": {"name": f"taskmill/{name}", "version": str(row.verifier_version)},
        "metadata": _metadata(row),
        "agent": agent,
        "environment": environment,
        "verifier": verifier,
        **({"verifier.environment": grading} if is_separate else {}),
    }
    return "\n".join(
        f"[{title}]\n" * bool(title) + _lines(table) for title, table in tables.items()
    )


def _metadata(row: TaskRow) -> dict[str, Any]:
    effort = row.level.effort
    return {
        "task_id": row.task_id,
        "overlay_id": row.overlay_id,
        "verifier_version": row.verifier_version,
        "kind": row.kind,
        "source": row.source,
        "repo_id": row.repo_id,
        "licence": row.licence,
        "difficulty": row.difficulty,
        "phase": row.phase,
        "effort": effort.name,
        "max_turns": effort.turns,
        "max_tokens": effort.tokens,
        "max_reply_tokens": effort.reply_tokens,
        "lambda": float(row.level.cost_penalty),
        "lambda_calibrated": row.level.calibrated,
        "weak_verifier": row.problem.verifier.weak,
    }


def _lines(table: Mapping[str, Any]) -> str:
    """TOML has no null, so what is unknown is left out."""
    return "".join(
        f"{key} = {_value(value)}\n" for key, value in table.items() if value is not None
    )


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_value(key)} = {_value(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    # JSON writes text, numbers and truth as TOML does, but for this one character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
