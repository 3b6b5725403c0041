"""Rows that are starts and stops."""

import random

import pytest

from support.checks import ROOT
from support.exports import EPOCH, FOR_EVER, left_out, lives, read, times, warnings
from turboroom.runtime.errors import Invalid


def log(rows, header="timestamp,event,pod"):
    """Each row starts with its seconds."""
    split = (row.split(",", 1) for row in rows.split() if row)
    return "\n".join([header, *(f"{EPOCH + int(time)},{rest}" for time, rest in split)]) + "\n"


def seconds(reply):
    return [(at // 1000, ms if ms == FOR_EVER else ms // 1000) for at, ms in lives(reply)]


def test_a_log_of_sessions():
    reply = read((ROOT / "tests/cases/history/start-stop.jsonl").read_bytes())
    assert (seconds(reply), left_out(reply), warnings(reply)) == ([(0, 3600), (20, 3581)], {}, "")
    assert [(each.name, each.role) for each in reply.summary.columns] == [
        ("timestamp", "time"),
        ("action", "event"),
        ("user", "name"),
    ]


@pytest.mark.parametrize(
    ("column", "start", "stop"),
    [("event", "create", "delete"), ("type", "ADDED", "DELETED"), ("state", "JobStarted", "end")],
)
def test_other_words(column, start, stop):
    text = log(f"0,{start},a 20,{start},b 3600,{stop},a 3601,{stop},b", f"time,{column},pod")
    assert seconds(read(text)) == [(0, 3600), (20, 3581)]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_with_names_reused_and_pods_that_outlast_the_log(seed):
    rows = [
        *("0,create,a", "2,start,a", "3,resize,a", "10,delete,a"),
        *("10,create,a", "10,create,a", "25,finished,a", "30,delete,a"),
        *("5,create,brief", "5,delete,brief", "40,delete,old", "50,create,new"),
    ]
    random.Random(seed).shuffle(rows)
    reply = read(log(" ".join(rows)))
    assert seconds(reply) == [(0, 10), (5, 0), (10, 15), (50, FOR_EVER)]
    assert list(reply.traffic.running_ms) == [40_000]
    assert left_out(reply) == {"already_running": 1, "other_entry": 4}
    assert warnings(reply) == "left out: events that are no start or stop, such as 'resize'"


def test_stops_do_not_pass_for_requests_in_silence():
    assert "whatever 'event' says" in warnings(read(log("0,provision,a 9,delete,a")))


def test_stops_that_come_after_the_first_rows():
    rows = [
        f"{n + 7 * (word == 'stop')},{word},p{n}" for word in ("start", "stop") for n in range(2100)
    ]
    assert seconds(read(log(" ".join(rows)))) == [(n, 7) for n in range(2100)]


def test_filters_and_groups_go_by_the_start():
    rows = "0,start,a,web 5,start,b,db 10,start,c,web 20,stop,a, 21,stop,b, 22,stop,c,"
    text = log(rows, "time,event,pod,app")
    assert seconds(read(text, where=["app=web"])) == [(0, 20), (10, 12)]
    groups = {each.name: seconds(each) for each in read(text, group_by="app").workloads}
    assert groups == {"db": [(5, 16)], "web": [(0, 20), (10, 12)]}
    reply = read(text, since=str(EPOCH + 5), until=str(EPOCH + 6))
    assert (seconds(reply), list(reply.traffic.running_ms)) == ([(0, 16)], [15_000])


def test_the_finest_name_pairs_within_its_namespace():
    rows = "0,add,web,1,x 1,add,web,2,x 2,add,web,1,y 5,remove,web,2,x 9,remove,web,1,x"
    text = log(rows, "time,op,name,id,namespace")
    assert seconds(read(text)) == [(0, 9), (1, 4), (2, FOR_EVER)]
    reply = read(text, name_column=["name", "namespace"])
    assert seconds(reply) == [(0, 1), (1, 4), (2, FOR_EVER)]
    assert "with no stop between 1 time" in warnings(reply)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"event_column": "none"}, [0, 9000]),
        ({"kind": "ROW_KIND_ARRIVALS"}, [0, 9000]),
        ({"where": ["event=start"]}, [0]),
        ({"end_column": "none"}, [0]),
    ],
)
def test_flags_that_turn_the_ends_off(options, expected):
    reply = read(log("0,start,a 9,stop,a"), **options)
    assert (times(reply), list(reply.traffic.arrivals.duration_ms)) == (expected, [])


def test_a_status_of_each_job_is_no_event():
    text = log("0,completed,a 7,failed,b 9,queued,c", "time,status,job")
    assert times(read(text)) == [0, 7000, 9000]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            log("0,start 9,stop", "time,event"),
            {},
            "pass options.name_column NAME, or options.event_column",
        ),
        (log("0,start,a,b 9,stop,a,b", "time,event,x,y"), {}, "which of 'x', 'y' pairs them"),
        (log("0,up,a 9,down,a"), {"event_column": "event"}, "no word for a start"),
        (log("0,start,a 9,stop,a 9,stop,"), {}, "line 4: 'pod' is blank"),
        (log("0,start,a 9,stop,a") + "soon,stop,a", {}, "line 4: timestamp is 'soon'"),
    ],
)
def test_what_cannot_be_paired(text, options, message):
    with pytest.raises(Invalid, match=message):
        read(text, **options)
