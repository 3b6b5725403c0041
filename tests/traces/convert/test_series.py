"""Rows that are samples: counts, counters, rates and levels."""

import re

import pytest

from support.checks import public_trace
from support.exports import (
    COUNTS,
    EPOCH,
    FOR_EVER,
    GRAFANA,
    counts,
    fields,
    left_out,
    lives,
    prometheus,
    read,
    times,
    warnings,
)
from turboroom.runtime.errors import Invalid


def series(name, *values, step=60):
    return f"time,{name}\n" + "".join(f"{EPOCH + step * i},{v}\n" for i, v in enumerate(values))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (COUNTS, {}),
        (COUNTS.replace("1200", '"1,200.0"'), {}),
        (COUNTS.replace(",", ";").replace("1200", "1.200,0"), {}),
        (COUNTS.replace(",", ";").replace("1200", "1\xa0200").encode("cp1252"), {}),
        (COUNTS.replace(",", ";").replace("1200", "1.200"), {"decimal_mark": "DECIMAL_MARK_COMMA"}),
        (COUNTS.replace("time", "minute"), {}),
        (
            ",Time,web\n"
            + "".join(f"{i},{row}\n" for i, row in enumerate(COUNTS.split("\n")[1:4])),
            {"kind": "ROW_KIND_COUNTS"},
        ),
        (COUNTS.replace("10:01:00", "10:01:01"), {}),
        (COUNTS + "2026-01-13 10:02:00,n/a\n", {}),
        (COUNTS.replace("count", "launched"), {"kind": "ROW_KIND_COUNTS"}),
    ],
)
def test_counts(text, options):
    reply = read(text, **options)
    assert (counts(reply), reply.summary.request_count) == ((60, [1200, 5, 0, 7]), 1212)
    assert "1 interval of 60s" in warnings(reply)


def test_counts_are_scaled_before_they_get_their_times():
    summary = read(COUNTS, scale=0.5).summary
    assert summary.request_count == 606


def test_counts_of_several_series_add_up():
    text = f"time,app,count\n{EPOCH},a,1\n{EPOCH},b,2\n{EPOCH + 60},b,4\n"
    reply = read(text, group_by="app")
    assert [counts(each)[1] for each in (reply, *reply.workloads)] == [[3, 4], [1, 0], [2, 4]]


def test_a_level_rises_with_arrivals_and_the_oldest_pod_ends_first():
    reply = read(series("replicas", 1, 3, 2, 1, 2))
    assert lives(reply) == [(60_000, 120_000), (60_000, FOR_EVER), (240_000, FOR_EVER)]
    assert "of which 1 ran at the start" in reply.summary.columns[1].read_as


def test_one_series_falling_does_not_hide_another_rising():
    reply = read(
        prometheus(({"a": "1"}, [2, 1, 1]), ({"a": "2"}, [None, 1, None])), kind="ROW_KIND_LEVEL"
    )
    assert times(reply) == [60_000]
    assert "1 of the series start late" in warnings(reply)


def test_a_series_that_is_not_used_is_named():
    text = f"Time,web,requests\n{EPOCH},1,2\n{EPOCH + 60},3,4\n"
    assert "left out: the numbers in 'web'" in warnings(read(text))


@pytest.mark.parametrize(
    ("kind", "values", "expected", "start"),
    [
        ("COUNTER", [10, 14, 3, None, 9], [4, 3, 3, 3], EPOCH),
        ("RATE", [0.5, "NaN", 0.025, 0.025], [30, 0, 2, 1], EPOCH - 60),
        ("INCREASE", [1.4, 1.4, 1.2], [1, 2, 1], EPOCH - 60),
    ],
)
def test_prometheus_series(kind, values, expected, start):
    reply = read(prometheus(({}, values)), kind=f"ROW_KIND_{kind}")
    assert (counts(reply), reply.traffic.start_time.seconds) == ((60, expected), start)


def test_prometheus_creation_times():
    def created(pod, values, namespace="shop"):
        return {"__name__": "kube_pod_created", "namespace": namespace, "pod": pod}, values

    first, second = EPOCH - 10, EPOCH + 100
    reply = read(
        prometheus(
            created("db-0", [first, first, second, second]),
            created("db-0", [first]),
            created("dns", [first], "kube-system"),
        )
    )
    assert lives(reply) == [(0, 70_000), (110_000, FOR_EVER)]
    assert left_out(reply) == {"repeated": 1, "kube_system": 1}
    renamed = [({"pod": "scraper", "exported_pod": name}, [first]) for name in "ab"]
    assert times(read(prometheus(*renamed))) == [0, 0]


@pytest.mark.parametrize(
    "text",
    [
        GRAFANA,
        GRAFANA.upper(),
        ("sep=,\r\n" + GRAFANA[1:]).encode("utf-16"),
        "Series;Time;Value\n"
        "a;2026-01-13T10:00:00Z;4\na;2026-01-13T10:01:00Z;1.2 K\n"
        "b;2026-01-13T10:01:00Z;3\nb;2026-01-13T10:02:00Z;5\n",
    ],
)
def test_grafana(text):
    with pytest.raises(Invalid, match=r"options\.kind"):
        read(text)
    reply = read(text, kind="ROW_KIND_COUNTS")
    assert (counts(reply), "has lost digits" in warnings(reply)) == ((60, [4, 1203, 5]), True)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (series("value", *range(100, 200)), {}, "options.kind"),
        (series("value", *[40, 42, 41, 45] * 25), {}, "options.kind"),
        (series("pods", 1, 2), {}, "options.kind"),
        (series("web", 5, 7, 6), {}, "options.kind"),
        (
            prometheus(({"__name__": "pods_total"}, [1, 2])),
            {},
            "'pods_total' mean; pass options.kind",
        ),
        (prometheus(({}, [1, "+Inf"])), {"kind": "ROW_KIND_RATE"}, "value is '+Inf'"),
        (prometheus(), {}, "matched nothing"),
        ({"status": "error", "errorType": "bad_data", "error": "no such"}, {}, "'no such'"),
        (series("requests/s", 10, 14, 12), {}, "options.kind"),
        (series("web", "5 ops/s", "6 ops/s", "7 ops/s"), {}, "options.kind"),
        (series("web", "5 ops/s", "6 ops/s"), {"kind": "ROW_KIND_RATE"}, "with no unit"),
        (COUNTS.replace("time,count", "minute,f0_"), {}, "options.kind"),
        ("start,end,value\n0,60,10\n60,120,140\n120,180,12\n", {}, "options.kind"),
        (series("count", 5), {}, "options.interval"),
        (series("count", 5, -1), {}, "line 3: count is '-1'"),
        (series("count", 5, '"1,200"'), {}, "options.decimal_mark"),
        (series("count", 0, 0), {}, "no request"),
        (series("count", 10**9, 1), {}, "the limit is 50,000,000"),
        (series("replicas", 1, 10**9), {}, "the limit is 50,000,000"),
        (series("replicas", 1, 2, step=0), {}, "different values for one time"),
        (COUNTS + "Total,1212\n", {}, "line 5: time is 'Total'"),
    ],
)
def test_what_cannot_be_told_is_not_guessed(content, options, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        read(content, **options)


def test_the_public_counts():
    reply = read(public_trace("nab-elb-requests-5min.csv").read_bytes())
    assert (reply.summary.request_count, counts(reply)[0]) == (249_327, 300)
    assert "8 intervals of 5m" in warnings(reply)
    assert "options.kind" in fields(reply)
