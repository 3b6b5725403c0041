"""Audit events, as log services wrap them."""

import csv
import io
import json

import pytest

from support.checks import ROOT
from support.exports import EPOCH, PODS, json_lines, left_out, lives, read, times, warnings
from turboroom.runtime.errors import Invalid

CASES = ROOT / "tests/cases/history"
LINES = (CASES / "audit.jsonl").read_text().splitlines()
EVENTS = list(map(json.loads, LINES))
NOISE = 'I0302 09:00:00.000000 1 controller.go:42] synced {"queue": "pods"}, 3 left'
LOG = [NOISE, *LINES]
TIME = "2026-03-02T09:00:00.000Z"


def as_csv(*rows, **settings):
    text = io.StringIO()
    csv.writer(text, **settings).writerows(rows)
    return text.getvalue()


def page(lines, **more):
    return {"events": [{"timestamp": EPOCH, "message": line} for line in lines], **more}


def insights(**more):
    rows = [
        [{"field": "@timestamp", "value": TIME}, {"field": "@message", "value": line}]
        for line in LOG
    ]
    return {"results": rows, "status": "Complete", **more}


def hits(total):
    found = [{"_source": {"@timestamp": TIME, "k8s": each}} for each in [{"a": NOISE}, *EVENTS]]
    return {"_shards": {"total": 50}, "hits": {"total": {"value": total}, "hits": found}}


AZURE_COLUMNS = {
    "TimeGenerated": "stageTimestamp",
    "AuditId": "auditID",
    "Stage": "stage",
    "RequestUri": "requestURI",
    "Verb": "verb",
    "User": "user",
    "ObjectRef": "objectRef",
    "ResponseStatus": "responseStatus",
    "ResponseObject": "responseObject",
    "RequestReceivedTime": "requestReceivedTimestamp",
}
AZURE_ROWS = [[event.get(key) for key in AZURE_COLUMNS.values()] for event in EVENTS]
AZURE_TEXTS = [[json.dumps(c) if isinstance(c, dict) else c for c in row] for row in AZURE_ROWS]

# With the number of lines that are not events.
WRAPPED = {
    **{name: ((CASES / name).read_text(), 0) for name in ("eks-reply.json", "eks-events.json")},
    "aks-audit.jsonl": ((CASES / "aks-audit.jsonl").read_text(), 0),
    "pages": (json.dumps(page(LOG[:3], nextToken="a"), indent=1) + json.dumps(page(LOG[3:])), 1),
    "a page a line": (json_lines([page(LOG[:3], nextToken="a"), page(LOG[3:])]), 1),
    "Logs Insights": (insights(statistics={"recordsMatched": 7.0}), 1),
    "CSV": (as_csv(["@timestamp", "@message"], *([TIME, line] for line in LOG)), 1),
    "CSV without a header": (as_csv(*([line] for line in LINES)), 0),
    "CSV with semicolons": (as_csv(["t", "log_s"], *([TIME, x] for x in LINES), delimiter=";"), 0),
    "a long cell": (as_csv(["time", "log"], *([TIME, x + " " * 140_000] for x in LINES)), 0),
    "S3 export": ("".join(f"{TIME} {line}\n" for line in LOG), 1),
    "aws --output text": ("".join(f"EVENTS\t1\t{line}\t{EPOCH}\n" for line in LOG), 1),
    "Azure's records": ({"records": [{"time": TIME, "properties": {"log": x}} for x in LOG]}, 1),
    "AKSAudit": ([dict(zip(AZURE_COLUMNS, row, strict=True)) for row in AZURE_ROWS], 0),
    "AKSAudit as CSV": (as_csv(AZURE_COLUMNS, *AZURE_TEXTS), 0),
    "AKSAudit from the API": (
        {"tables": [{"columns": [{"name": name} for name in AZURE_COLUMNS], "rows": AZURE_TEXTS}]},
        0,
    ),
    "Loki": (
        {"data": {"resultType": "streams", "result": [{"values": [["1", x] for x in LOG]}]}},
        1,
    ),
    "Elasticsearch": (hits(7), 1),
    "twice": (page([json.dumps({"stream": "stdout", "log": line}) for line in LOG]), 1),
    "late": (json_lines({"time": TIME, "log": x} for x in [NOISE] * 2100 + LINES), 2100),
}


@pytest.mark.parametrize("form", WRAPPED)
def test_whatever_wraps_the_events(form):
    content, other_lines = WRAPPED[form]
    reply = read(content)
    assert [ms // 1000 for _, ms in lives(reply)] == [300, 870, 200]
    assert left_out(reply).get("other_entry", 0) == other_lines
    assert "cut short" not in warnings(reply)


def test_wrapped_pods():
    assert times(read([{"time": TIME, "pod": each} for each in PODS])) == [0, 30_000, 45_000]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (page(LOG, nextToken="a"), "it has 'nextToken'"),
        ({"nextPageToken": "a", "entries": EVENTS}, "it has 'nextPageToken'"),
        ({"items": PODS, "metadata": {"continue": "a"}}, "it has 'continue'"),
        (insights(statistics={"recordsMatched": 1200.0}), "7 of 1,200 records"),
        (hits(10_000), "7 of 10,000 records"),
        ({"total_count": 90, "jobs": [{"time": EPOCH}]}, "1 of 90 records"),
    ],
)
def test_a_reply_that_is_cut_short(content, words):
    assert words in warnings(read(content))


@pytest.mark.parametrize(
    ("wrap", "place"),
    [
        (lambda lines: json.dumps(page(lines), indent=1), "line 15:"),
        (lambda lines: json.dumps(page(lines)), "line 1, event 4:"),
        (lambda lines: as_csv(["time", "log"], *([TIME, line] for line in lines)), "line 5:"),
    ],
)
def test_an_event_that_the_service_has_cut(wrap, place):
    content = wrap([*LINES[:3], LINES[0][:200], *LINES[3:]])
    with pytest.raises(Invalid, match=place):
        read(content)
    assert left_out(read(content, skip_bad_rows=True)) == {"bad": 1}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (as_csv(["time", "log"], *([TIME, repr(each)] for each in EVENTS)), "holds audit events"),
        (f"time,verb,objectRef.name\n{TIME},create,a\n{TIME},patch,a\n", "like an audit log"),
    ],
)
def test_events_that_cannot_be_read_do_not_pass_for_requests(content, words):
    with pytest.raises(Invalid, match=words):
        read(content)


def test_a_row_that_mentions_a_pod_is_a_plain_row():
    about = {"kind": "Pod", "name": "a", "labels": {"app": "web"}}
    rows = [{"time": EPOCH + n, "involvedObject": about} for n in (0, 7)]
    assert times(read(rows)) == [0, 7000]
