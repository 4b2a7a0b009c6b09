import json
import socket
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from model_server import DIALECTS, DROP, HALF, OVERFLOW, Failure, ModelServer, Say

from taskmill.rollouts import client as client_module
from taskmill.rollouts.client import Client, Overflow, Patience
from taskmill.rollouts.refusals import asked_wait
from taskmill.rollouts.spending import CapReached, Purse
from taskmill.warehouse.errors import BadInput, Fault
from taskmill.warehouse.records import Checkpoint

HELLO = [{"role": "user", "content": "Hello"}]
KEY = "sk-only-for-this-test"
PRICES = {"usd_per_million_prompt_tokens": 2, "usd_per_million_output_tokens": 10}


@pytest.fixture
def waits(monkeypatch):
    """The pauses that the client would have made."""

    class Unhurried(list):
        wait = list.append

        def is_set(self):
            return False

    monkeypatch.setattr(client_module, "stopping", found := Unhurried())
    return found


@pytest.fixture
def connect(waits):
    with ExitStack() as stack:

        def make(*replies, answer=None, dialect="vllm", cap=None, **fields):
            left = list(replies)
            answer = answer or (lambda request: left.pop(0) if left else "Hi")
            server = stack.enter_context(ModelServer(answer, dialect))
            given = {"checkpoint": "c", "endpoint": server.url, "model": "m", **fields}
            client = Client(Checkpoint(**given), Patience(3, 1, 30), Purse(cap))
            return stack.enter_context(client), server

        yield make


def ask(client):
    return client.complete(HELLO, None, 50)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_servers_counts_ids_and_logprobs_are_read(connect, dialect):
    client, _ = connect(dialect=dialect, usd_per_million_cached_tokens=0.5, **PRICES)
    usage = ask(client).usage
    assert (usage.prompt_tokens, usage.cached_tokens, usage.completion_tokens) == (100, 64, 5)
    assert (usage.token_ids, usage.logprobs) == ((1, 11, 12, 13, 14), (-0.25,) * 5)
    assert (usage.draft_tokens, usage.accepted_draft_tokens) == (6, 3)
    assert usage.draft_steps == (None if dialect == "llama.cpp" else 2)
    assert usage.prompt_token_ids == (None if dialect == "llama.cpp" else tuple(range(100)))
    assert usage.weight_version == ("7" if dialect == "sglang" else None)
    assert usage.cost_usd == pytest.approx((36 * 2 + 64 * 0.5 + 5 * 10) / 1e6)


def test_what_a_server_does_not_give_stays_unknown(connect):
    usage = ask(connect(dialect="silent", **PRICES)[0]).usage
    unknown = ("prompt_tokens", "token_ids", "logprobs", "draft_tokens", "cost_usd")
    assert {getattr(usage, name) for name in unknown} == {None}


def test_the_sampling_settings_that_were_sent_are_recorded(connect):
    client, server = connect(sampling='{"top_p": 0.9, "temperature": 0.6}')
    usage = client.complete(HELLO, None, 50, reasoning="low").usage
    assert {**json.loads(usage.sampling), "messages": HELLO} == server.requests[0]
    wanted = {"top_p": 0.9, "temperature": 0.6, "max_tokens": 50, "reasoning_effort": "low"}
    assert wanted.items() <= server.requests[0].items()


@pytest.mark.parametrize(
    "fault",
    [
        Failure(429),
        Failure(500),
        Failure(503, {"object": "error", "message": "The request queue is full."}),
        Failure(200, "<html>A proxy's page</html>"),
        Failure(200, {"choices": []}),
        Failure(503, "The KV cache is too small for max_model_len."),
        Failure(500, "Context size has been exceeded."),
        Failure(500, {"detail": [{"msg": "Failed.", "input": "Insufficient funds"}]}),
        Failure(200, {"choices": [{"message": {"content": None}, "finish_reason": None}]}),
        Say("Half a tho", finish_reason="abort"),
        DROP,
        HALF,
    ],
)
def test_a_passing_fault_is_retried_with_longer_waits(connect, waits, fault):
    reply = ask(connect(fault, fault, fault)[0])
    assert (reply.text, reply.usage.retries) == ("Hi", 3)
    assert [2**at / 2 <= wait <= 2**at for at, wait in enumerate(waits)] == [True] * 3


def test_a_fault_that_stays_ends_the_retries(connect):
    client, server = connect(answer=lambda request: Failure(502, "Bad gateway"))
    with pytest.raises(Fault, match=r"failed 4 times. HTTP 502: Bad gateway"):
        ask(client)
    assert len(server.requests) == 4


def test_a_closed_port_is_a_fault_that_names_the_server(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(Fault, match=f"{url} failed 4 times"):
            ask(connect(endpoint=url)[0])


def test_a_server_that_has_never_replied_is_mentioned_at_once_and_only_once(connect, caplog):
    fault = Failure(503, "Loading")
    client, server = connect(Say("Hi"), fault, fault)
    assert [ask(client).usage.retries for _ in range(2)] == [0, 2]
    assert not caplog.messages
    client, server = connect(fault, fault)
    ask(client)
    assert caplog.messages == [
        f"The server at {server.url} has given no reply yet (HTTP 503: Loading). "
        "Trying up to 3 more times."
    ]


def test_retry_after_is_waited_for_unless_it_is_too_long(connect, waits):
    ask(connect(Failure(429, headers={"Retry-After": 40}))[0])
    assert 40 <= waits[0] <= 41
    with pytest.raises(Fault, match="a wait of 86400 s"):
        ask(connect(Failure(429, headers={"Retry-After": 86400}))[0])


def test_a_wait_may_be_given_as_a_date_or_as_the_reset_of_a_limit():
    soon = datetime.now(UTC) + timedelta(hours=1)
    assert asked_wait({"Retry-After": format_datetime(soon)}) == pytest.approx(3600, abs=300)
    resets = {"x-ratelimit-reset-tokens": "1m30s", "x-ratelimit-reset-requests": "500ms"}
    assert asked_wait(resets) == 90
    assert asked_wait({"Retry-After": "soon"}) is None


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (Failure(401, {"error": {"message": f"Incorrect API key: {KEY}"}}), "Check the key in K"),
        (Failure(403), "Check the key in K"),
        (Failure(429, {"error": {"code": "insufficient_quota", "message": KEY}}), "Add credit"),
        (Failure(402), "Add credit"),
        (Failure(404, {"message": "The model `m` does not exist."}), "--model"),
    ],
)
def test_what_no_retry_can_mend_is_not_retried(connect, monkeypatch, fault, remedy):
    monkeypatch.setenv("K", KEY)
    client, server = connect(fault, key_variable="K")
    with pytest.raises(BadInput, match=remedy) as raised:
        ask(client)
    assert KEY not in str(raised.value)
    assert [headers["authorization"] for headers in server.headers] == [f"Bearer {KEY}"]


def test_a_key_that_a_server_quotes_is_hidden_even_when_escaped(connect, monkeypatch):
    monkeypatch.setenv("K", "abc/def")
    client, _ = connect(answer=lambda request: Failure(500, r'"abc\/def"'), key_variable="K")
    with pytest.raises(Fault, match=r'"\[key\]"'):
        ask(client)


def test_no_credential_but_the_named_one_is_sent(connect, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WEBHOOK_SECRET"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}\nauthorization: {KEY}")
    monkeypatch.setenv("K", "named")
    client, server = connect(key_variable="K")
    ask(client)
    assert (KEY in repr(server.headers), server.headers[0]["authorization"]) == (
        False,
        "Bearer named",
    )
    with pytest.raises(BadInput, match="its key from UNSET_KEY"):
        connect(key_variable="UNSET_KEY")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_servers_overflow_is_known(connect, dialect):
    with pytest.raises(Overflow):
        ask(connect(answer=lambda request: OVERFLOW[dialect])[0])


def test_a_reply_limit_that_does_not_fit_the_context_is_left_to_the_server(connect):
    client, _ = connect(
        answer=lambda request: OVERFLOW["vllm"] if "max_tokens" in request else "Hi"
    )
    assert ask(client).text == "Hi"


def test_fields_that_a_server_refuses_are_left_out_from_then_on(connect):
    def strict(request):
        if "max_tokens" in request:
            return Failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        unknown = request.keys() - {"model", "messages", "max_completion_tokens", "temperature"}
        return Failure(422, f"Unexpected keys: {min(unknown)}") if unknown else "Hi"

    client, server = connect(answer=strict)
    ask(client)
    count = len(server.requests)
    ask(client)
    assert (len(server.requests), server.requests[-1]["max_completion_tokens"]) == (count + 1, 50)
    assert client.refused_fields == {"logprobs", "return_token_ids", "return_spec_tokens_details"}


def test_a_setting_that_the_user_chose_is_never_dropped(connect):
    def strict(request):
        return Failure(400, "Unknown: top_k") if "top_k" in request else "Hi"

    with pytest.raises(Fault, match="Unknown: top_k"):
        ask(connect(answer=strict, sampling='{"top_k": 5}')[0])


def test_no_request_is_sent_once_the_cap_is_reached(connect):
    client, server = connect(cap=0.0004, **PRICES)
    ask(client), ask(client)
    with pytest.raises(CapReached):
        ask(client)
    assert (len(server.requests), client.purse.spent) == (2, pytest.approx(0.0005))


def test_a_cap_that_cannot_be_kept_is_refused(connect):
    with pytest.raises(BadInput, match="needs prices"):
        connect(cap=1)
    client, _ = connect(cap=1, dialect="silent", **PRICES)
    ask(client)
    with pytest.raises(BadInput, match="no token counts"):
        ask(client)
