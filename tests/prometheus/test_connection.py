"""Credentials, and servers that fail, in front of a real Prometheus."""

import json
import threading
import time
from email.utils import formatdate

import httpx2
import pytest

from support.prometheus import HOUR, START, fetch
from support.proxy import Answer, proxy
from turboroom.prometheus import client
from turboroom.runtime.errors import TurboroomError

RANGE = START, START + 2 * HOUR


@pytest.fixture(scope="module")
def expected(url):
    return fetch(url, *RANGE)


def in_turn(*answers):
    return lambda request: answers[request.number] if request.number < len(answers) else None


def error(status, text, kind="execution"):
    return Answer(status, json.dumps({"status": "error", "errorType": kind, "error": text}))


def success(**more):
    data = {"resultType": "vector", "result": []}
    return Answer(200, json.dumps({"status": "success", "data": data} | more))


def seconds_asked(request):
    return int(request.form["query"].partition("[")[2].partition("s]")[0])


def test_what_is_sent(url, expected):
    with proxy(upstream=url) as front:
        address = f"{front.url}/prometheus/api/v1/query?key=k"
        assert fetch(address, *RANGE, token="t0\n", header_lines=["X-Scope-OrgID: a|b"]) == expected
    assert {
        (path, headers["Authorization"], headers["X-Scope-OrgID"], form["partial_response"])
        for _, path, headers, form in front.requests
    } == {("/prometheus/api/v1/query?key=k", "Bearer t0", "a|b", "false")}


def test_passing_failures_are_waited_out(url, expected):
    waits = []
    answers = in_turn(
        Answer(502, "<html>Bad gateway</html>"),
        Answer(429, "the rate limit is exceeded", [("Retry-After", "7")]),
        Answer(0),
        Answer(200, '{"status":"success","data":', [("Content-Length", 1000)]),
        Answer(200, '{"status":"success","data":'),
        Answer(503, "", [("Retry-After", formatdate(time.time() + 280, usegmt=True))]),
    )
    with proxy(answers, url) as front:
        assert fetch(front.url, *RANGE, sleep=lambda seconds, _: waits.append(seconds)) == expected
    assert waits[:5] == [1, 7, 4, 8, 16]
    assert 32 < waits[5] <= 280


def test_a_lasting_failure_ends_the_tries():
    waits = []
    with (
        proxy(lambda _: error(500, "store is down")) as front,
        pytest.raises(TurboroomError, match=r"500 \(store is down\); gave up after 7 tries"),
    ):
        fetch(front.url, *RANGE, sleep=lambda seconds, _: waits.append(seconds))
    assert waits == [1, 2, 4, 8, 16, 32]


@pytest.mark.parametrize(
    "refusal",
    [
        error(503, "query timed out in expression evaluation", "timeout"),
        Answer(504, "<html>Gateway timeout</html>"),
        error(
            422, "the query exceeded the maximum number of series (err-mimir-max-series-per-query)"
        ),
    ],
)
def test_a_query_that_is_too_long_is_split(url, expected, refusal):
    with proxy(lambda request: seconds_asked(request) > HOUR and refusal, url) as front:
        assert fetch(front.url, *RANGE) == expected


def test_a_reply_that_is_too_large_is_split(url, expected, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 6000)
    with proxy(upstream=url) as front:
        assert fetch(front.url, *RANGE) == expected
    assert min(map(seconds_asked, front.requests)) < HOUR


def test_a_server_that_never_answers(monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", httpx2.Timeout(0.05, connect=30, write=30, pool=30))
    over = threading.Event()
    with proxy(lambda _: over.wait() and Answer(0)) as front:
        try:
            with pytest.raises(TurboroomError, match=r"did not answer in 0.05s, even for 450s"):
                fetch(front.url, *RANGE)
        finally:
            over.set()


@pytest.mark.parametrize(
    ("answer", "reason", "words"),
    [
        (success(warnings=["store 7 is down"]), "PARTIAL_REPLY", "store 7 is down"),
        (success(warnings=["results truncated due to limit"]), "PARTIAL_REPLY", "truncated"),
        (success(isPartial=True), "PARTIAL_REPLY", "only a part"),
        (Answer(401), "PROMETHEUS_DENIED", "--prometheus-token-file"),
        (Answer(403), "PROMETHEUS_DENIED", "may not POST"),
        (Answer(404), "NOT_PROMETHEUS", "check the path"),
        (Answer(200, "<html>Sign in</html>"), "NOT_PROMETHEUS", "login page"),
        (Answer(200, '{"hello": 1}'), "NOT_PROMETHEUS", "not Prometheus' JSON"),
        (success(data={"result": [{"metric": {}, "value": [1, "x"]}]}), "NOT_PROMETHEUS", "JSON"),
        (success(data={"result": [{"metric": {}, "values": [7]}]}), "NOT_PROMETHEUS", "JSON"),
        (Answer(429, "", [("Retry-After", "3600")]), "PROMETHEUS_UNAVAILABLE", "3,600s"),
    ],
)
def test_replies_that_are_refused(url, answer, reason, words):
    with proxy(in_turn(None, None, answer), url) as front, pytest.raises(TurboroomError) as raised:
        fetch(front.url, *RANGE)
    assert raised.value.reason == reason
    assert words in str(raised.value)


def test_advice_is_no_reason_to_refuse(url):
    advice = success(infos=["a hint"], warnings=["PromQL info: a hint"])
    with proxy(in_turn(None, advice), url) as front:
        assert fetch(front.url, *RANGE).pods


def test_a_selector_that_the_server_refuses(url):
    with pytest.raises(TurboroomError, match=r"400 \(.*error parsing regexp"):
        fetch(url, *RANGE, "namespace=~'('")


def test_credentials_do_not_follow_a_redirect(url):
    with proxy(upstream=url) as other:
        moved = Answer(307, "", [("Location", f"{other.url}/login?state=hush")])
        with proxy(lambda _: moved) as front, pytest.raises(TurboroomError) as raised:
            fetch(front.url, *RANGE, token="abcdef")
    assert f"a redirect to {other.url}, which is not followed" in str(raised.value)
    assert other.requests == []
