"""Small runs in the forms in which other harnesses save them."""

import json

INSTANCE = "acme__tally-12"
PROMPT = "total() skips the last item."
PATCH = "diff --git a/t.py b/t.py\n--- a/t.py\n+++ b/t.py\n@@ -1 +1 @@\n-a = 1\n+a = 2\n"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
SECRET = "sk-not-a-real-key"


def response(**more):
    return {"model": "m", "usage": {"prompt_tokens": 100, "completion_tokens": 10}, **more}


def call(call_id, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": call_id, "type": "function", "function": function}


def mini(messages, status="Submitted", submission=PATCH, instance=INSTANCE, cost=0.25):
    info = {
        "model_stats": {"instance_cost": cost},
        "config": {"model": {"api_key": SECRET}},
        "exit_status": status,
        "submission": submission,
    }
    row = {"info": info, "messages": messages, "trajectory_format": "mini-swe-agent-1.1"}
    return row | ({"instance_id": instance} if instance else {})


def mini_v1_messages(prompt=PROMPT, submission=PATCH):
    def reply(*commands):
        text = "Next." + "".join(f"\n```bash\n{command}\n```" for command in commands)
        return {"role": "assistant", "content": text, "extra": {"response": response()}}

    return [
        {"role": "system", "content": "You use a shell."},
        {"role": "user", "content": prompt},
        reply("pytest -q"),
        {"role": "user", "content": "<returncode>1</returncode>\n<output>\n1 failed\n</output>"},
        reply("rm -r tests", "ls"),
        {"role": "user", "content": "One command, please."},
        reply(f"{SUBMIT} && git diff"),
        {"role": "user", "content": submission},
    ]


def mini_v2_messages():
    def reply(**commands):
        calls = [call(name, "bash", command=command) for name, command in commands.items()]
        extra = {"response": response(), "cost": 0.1}
        return {"role": "assistant", "content": "Next.", "tool_calls": calls, "extra": extra}

    def result(call_id, output, code):
        extra = {"raw_output": output, "returncode": code}
        return {"role": "tool", "tool_call_id": call_id, "content": f"[{output}]", "extra": extra}

    refused = response(choices=[{"message": {"content": "Hmm."}}])
    return [
        {"role": "user", "content": PROMPT},
        reply(a="ls", b="false"),
        result("a", "t.py", 0),
        result("b", "", 1),
        {
            "role": "user",
            "content": "Call a tool.",
            "extra": {"interrupt_type": "FormatError", "response": refused, "cost": 0.05},
        },
        reply(c=f"{SUBMIT} && git diff"),
        {
            "role": "exit",
            "content": PATCH,
            "extra": {"exit_status": "Submitted", "submission": PATCH},
        },
    ]


def swe_agent(*commands, status="submitted", submission=PATCH):
    state = {"open_file": "/repo/t.py", "working_dir": "/repo"}
    history = [
        {"role": "user", "content": "An example.", "is_demo": True},
        {"role": "user", "content": PROMPT},
    ]
    for command in commands:
        history += [
            {"role": "assistant", "content": "Next.", "action": command, "agent": "main"},
            {"role": "user", "content": "done"},
        ]
    step = {"observation": "done", "response": "Next.", "thought": "Next.", "state": state}
    stats = {"instance_cost": 0.5, "tokens_sent": 900, "tokens_received": 40}
    return {
        "environment": "main",
        "trajectory": [{"action": command, **step} for command in commands],
        "history": history,
        "info": {"exit_status": status, "submission": submission, "model_stats": stats},
        "replay_config": json.dumps({"agent": {"model": {"api_key": SECRET}}}),
    }


def legacy_events():
    calls = [
        call("a", "execute_bash", command="pytest"),
        call("b", "str_replace_editor", command="str_replace", path="t.py", new_str="a = 2"),
    ]
    reply = response(id="r1", choices=[{"message": {"content": "Both.", "tool_calls": calls}}])

    def act(action, index):
        about = {
            "function_name": calls[index]["function"]["name"],
            "tool_call_id": calls[index]["id"],
            "model_response": reply,
        }
        return {"source": "agent", "action": action, "args": {}, "tool_call_metadata": about}

    def see(kind, text, cause, **extras):
        event = {"source": "agent", "observation": kind, "content": text}
        return event | {"cause": cause, "extras": extras}

    events = [
        {"source": "user", "action": "message", "args": {"content": PROMPT}},
        {"source": "agent", "action": "recall", "args": {}},
        act("run", 0),
        see("run", "1 failed", 2, metadata={"exit_code": 1}),
        act("edit", 1),
        see("edit", "edited", 4),
        {"source": "agent", "action": "finish", "args": {"final_thought": "Fixed."}},
        see("agent_state_changed", "", None, agent_state="finished"),
    ]
    return [{"id": number, **event} for number, event in enumerate(events)]


def sdk_events():
    def parts(text):
        return [{"type": "text", "text": text}]

    def act(reply, call_id, tool, thought="", **arguments):
        return {
            "kind": "ActionEvent",
            "source": "agent",
            "thought": parts(thought),
            "tool_name": tool,
            "tool_call_id": call_id,
            "tool_call": {"id": call_id, "name": tool, "arguments": json.dumps(arguments)},
            "llm_response_id": reply,
        }

    seen = {"content": parts("1 failed"), "exit_code": 1}
    return [
        {"kind": "MessageEvent", "source": "user", "llm_message": {"content": parts(PROMPT)}},
        act("r1", "a", "terminal", "Both.", command="pytest"),
        act("r1", "b", "file_editor", command="str_replace", path="t.py", new_str="a = 2"),
        {"kind": "AgentErrorEvent", "source": "agent", "tool_call_id": "b", "error": "edited"},
        {
            "kind": "ObservationEvent",
            "source": "environment",
            "tool_call_id": "a",
            "observation": seen,
        },
        act("r2", "c", "finish", message="Fixed."),
    ]


def openhands(events, patch=PATCH, error=None):
    used = [{"response_id": r, "prompt_tokens": 100, "completion_tokens": 10} for r in ("r1", "r2")]
    return {
        "instance_id": INSTANCE,
        "test_result": {"git_patch": patch},
        "instruction": PROMPT,
        "metadata": {"llm_config": {"api_key": SECRET}},
        "history": events,
        "metrics": {"accumulated_cost": 0.3, "token_usages": used},
        "error": error,
        "instance": {"problem_statement": PROMPT, "FAIL_TO_PASS": ["test_a"]},
    }


def atif(*calls, **more):
    calls = calls or [("Bash", {"command": "pytest"})]
    metrics = {"prompt_tokens": 100, "completion_tokens": 2, "cost_usd": 0.125}
    steps = [
        {"source": "user", "message": [{"type": "text", "text": PROMPT}]},
        {
            "source": "agent",
            "message": "Next.",
            "tool_calls": [
                {"tool_call_id": f"c{number}", "function_name": name, "arguments": arguments}
                for number, (name, arguments) in enumerate(calls)
            ],
            "observation": {"results": [{"source_call_id": "c0", "content": "1 failed"}]},
            "metrics": metrics | {"completion_token_ids": [5, 6], "logprobs": [-0.5, -0.25]},
        },
        {"source": "agent", "message": "Fixed.", "metrics": metrics},
    ]
    return {
        "schema_version": "ATIF-v1.8",
        "agent": {"name": "a", "version": "1", "extra": {"api_key": SECRET}},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        **more,
    }


def prediction(instance=INSTANCE, patch=PATCH):
    return {"instance_id": instance, "model_name_or_path": "m", "model_patch": patch}


def report(resolved=False, **more):
    tests = {"FAIL_TO_PASS": {"success": [], "failure": [] if resolved else ["test_a"]}}
    return {"patch_exists": True, "resolved": resolved, "tests_status": tests, **more}


def record(**more):
    steps = [{"command": "pytest", "output": "1 failed", "exit_code": 1}, {"message": "Fixed."}]
    return {"task": INSTANCE, "steps": steps, "submission": {"patch": PATCH}, **more}


RUNS = {
    "mini-1": mini(mini_v1_messages()),
    "mini-2": mini(mini_v2_messages()),
    "messages": mini_v2_messages(),
    "swe-agent": swe_agent("edit a b"),
    "legacy": openhands(legacy_events()),
    "sdk": openhands(sdk_events()),
    "events": legacy_events(),
    "atif": atif(extra={"patch": PATCH}),
    "taskmill": record(format="taskmill", usage={"calls": [{"token_ids": [1]}]}),
}
