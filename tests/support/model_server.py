"""A loopback server that answers chat completions as vLLM, SGLang and llama.cpp document them."""

import contextlib
import http.server
import json
import socket
import struct
import threading
from dataclasses import dataclass, field

DIALECTS = ("vllm", "sglang", "llama.cpp")


@dataclass(frozen=True)
class Say:
    text: str | None = None
    calls: tuple = ()  # of (tool, arguments)
    finish_reason: str | None = None
    thinking: str | None = None


@dataclass(frozen=True)
class Failure:
    status: int
    body: object = "failed"
    headers: dict = field(default_factory=dict)


DROP = Failure(0)  # the connection is reset
HALF = Failure(-1)  # the reply breaks off
OVERFLOW = {
    "vllm": Failure(
        400,
        {
            "error": {
                "message": "This model's maximum context length is 4096 tokens.",
                "type": "BadRequestError",
                "code": 400,
            }
        },
    ),
    "sglang": Failure(
        400,
        {
            "object": "error",
            "message": "This model's maximum context length is 4096 tokens on this server.",
            "type": "BadRequestError",
            "code": 400,
        },
    ),
    "llama.cpp": Failure(
        400,
        {"error": {"type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096}},
    ),
}


def call(tool, **arguments):
    return Say(calls=((tool, arguments),))


def turn_of(request):
    """From 0."""
    return sum(message["role"] == "assistant" for message in request["messages"])


def script(*replies):
    """An answer that gives each conversation these replies in turn, and then the last again."""
    return lambda request: replies[min(turn_of(request), len(replies) - 1)]


class ModelServer(http.server.ThreadingHTTPServer):
    """`answer` takes a request's body, and returns text, a `Say` or a `Failure`.

    Every prompt has 100 tokens, 64 of them cached, and every reply has 5.
    """

    request_queue_size = 128

    def __init__(self, answer, dialect="vllm"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.dialect = answer, dialect
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers = [], []
        self.answered = self.busy = self.most_busy = 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()

    def completion(self, request, said):
        with self.lock:
            self.answered = number = self.answered + 1
        message = {"role": "assistant", "content": said.text}
        if said.thinking:
            message["reasoning" if self.dialect == "vllm" else "reasoning_content"] = said.thinking
        if said.calls:
            message["tool_calls"] = [
                {
                    "id": f"call-{number}-{place}",
                    "type": "function",
                    "function": {
                        "name": name,
                        "arguments": given if isinstance(given, str) else json.dumps(given),
                    },
                }
                for place, (name, given) in enumerate(said.calls)
            ]
        ending = said.finish_reason or ("tool_calls" if said.calls else "stop")
        choice = {"index": 0, "message": message, "finish_reason": ending, "logprobs": None}
        usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105}
        reply = {"object": "chat.completion", "model": request["model"], "choices": [choice]}
        # The first id is the reply's number, by which a test can find it in the store.
        ids, prompt_ids = [number, 11, 12, 13, 14], list(range(100))
        tokens = [{"token": "x", "logprob": -0.25, "bytes": [120], "top_logprobs": []} for _ in ids]
        if request.get("logprobs"):
            choice["logprobs"] = {"content": tokens}
        wants_ids = request.get("return_token_ids")
        if self.dialect == "vllm":
            usage["prompt_tokens_details"] = {"cached_tokens": 64}
            reply["prompt_token_ids"] = prompt_ids if wants_ids else None
            choice["token_ids"] = ids if wants_ids else None
            drafts = {"num_draft_tokens": 6, "num_accepted_draft_tokens": 3, "num_spec_steps": 2}
            reply["metrics"] = {"speculative_decoding": drafts}
        elif self.dialect == "sglang":
            usage |= {"cached_tokens": 64, "reasoning_tokens": 0}
            reply["metadata"] = {"weight_version": "7"}
            if wants_ids:
                choice |= {"prompt_token_ids": prompt_ids, "response_token_ids": ids}
            if request.get("return_spec_tokens_details"):
                drafts = {"spec_num_proposed_drafts": 6, "spec_num_correct_drafts": 3}
                reply["sglext"] = {"spec_tokens_details": {**drafts, "spec_verify_ct": 2}}
        elif self.dialect == "llama.cpp":
            for token, token_id in zip(tokens, ids, strict=True):
                token["id"] = token_id
            reply["timings"] = {"cache_n": 64, "prompt_n": 36, "draft_n": 6, "draft_n_accepted": 3}
        else:
            choice["logprobs"] = None
        return reply if self.dialect == "silent" else {**reply, "usage": usage}


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.headers.append({name.lower(): text for name, text in self.headers.items()})
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        try:
            is_known = self.path == "/v1/chat/completions"
            said = server.answer(request) if is_known else Failure(404, {"detail": "Not Found"})
        finally:
            with server.lock:
                server.busy -= 1
        if not isinstance(said, Failure):
            said = Say(said) if isinstance(said, str) else said
            said = Failure(200, server.completion(request, said))
        with contextlib.suppress(ConnectionError):
            self._send(said)

    def _send(self, said):
        if said is DROP:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        data = (said.body if isinstance(said.body, str) else json.dumps(said.body)).encode()
        self.send_response(200 if said is HALF else said.status)
        length = len(data) + 100 * (said is HALF)
        given = {"Content-Type": "application/json", "Content-Length": length, **said.headers}
        for name, text in given.items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(data)
        self.close_connection = said is HALF

    def log_message(self, *arguments):
        pass
