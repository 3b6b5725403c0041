"""What is read of two weeks, beside the truth."""

import pytest
from msgspec.structs import replace

from support.prometheus import DAY, END, HOUR, OUTAGE, START, fetch, serving
from turboroom.kube.lives import PodSpec
from turboroom.runtime.errors import TurboroomError


@pytest.fixture(scope="module")
def history(url):
    return fetch(url, START, END)


def is_near_the_outage(pod):
    return pod.created < OUTAGE[1] and (pod.deleted or 0) > OUTAGE[0] - 30


def whole(time):
    return time and int(time)


def test_pods_are_as_they_were(history, truth):
    read = {pod.uid: pod for pod in history.pods}
    clear = [pod for pod in truth.pods if not is_near_the_outage(pod)]
    assert len(clear) > 2900
    assert len(read) == len(history.pods)
    for pod in clear:
        times = ("created", "unschedulable", "scheduled", "ready", "finished")
        expected = replace(pod, **{name: whole(getattr(pod, name)) for name in times})
        assert replace(read[pod.uid], deleted=pod.deleted, spec=None) == expected
        assert read[pod.uid].spec == PodSpec(images=("shop/app:1",))
        assert read[pod.uid].deleted == (pod.deleted and pytest.approx(pod.deleted, abs=15.01))


def test_nothing_else_is_reported(history):
    assert (history.start, history.end, history.scrape_seconds) == (START, END, 30)
    assert [(each.reason, each.is_warning) for each in history.caveats] == [
        ("SHORT_PODS_MISSED", False)
    ]


def test_an_outage_is_a_gap(history):
    (gap,) = history.gaps
    assert gap == pytest.approx(OUTAGE, abs=30)


def test_pods_that_ended_in_a_gap_last_until_its_end(history, truth):
    read = {pod.uid: pod.deleted for pod in history.pods}
    lost = [pod for pod in truth.pods if pod.created + 30 < OUTAGE[0] < (pod.deleted or 0)]
    assert {read[pod.uid] for pod in lost} == {history.gaps[0].end}


def test_a_range_within_the_data(url, truth):
    start, end = START + DAY + 11, START + 2 * DAY + HOUR
    history = fetch(url, start, end)
    assert (history.start, history.end, history.gaps) == (start, end, [])
    arrived = {pod.uid for pod in history.pods if pod.created >= start}
    assert {pod.uid for pod in truth.pods if start <= pod.created < end - 30} <= arrived
    alive = {pod.uid for pod in truth.pods if pod.created < end - 30 < end < (pod.deleted or END)}
    assert alive <= {pod.uid for pod in history.pods if not pod.deleted}


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ((START - DAY, START + HOUR), (START, START + HOUR)),
        ((END - HOUR, END + DAY), (END - HOUR, END)),
    ],
)
def test_a_range_beyond_the_data_is_cut_and_says_so(url, asked, found):
    history = fetch(url, *asked)
    assert (history.start, history.end) == pytest.approx(found, abs=30)
    assert (history.gaps, history.caveats[0].reason) == ([], "HISTORY_SHORTER")
    assert [pod.deleted for pod in history.pods if pod.owner_kind == "DaemonSet"] == [None]


def test_a_low_limit_on_samples_changes_nothing(url, blocks):
    asked = OUTAGE[0] - DAY, OUTAGE[1] + HOUR
    with serving(blocks, "--query.max-samples=300") as address:
        assert fetch(f"http://{address}", *asked) == fetch(url, *asked)


def test_a_limit_that_no_range_meets(blocks):
    with (
        serving(blocks, "--query.max-samples=1") as address,
        pytest.raises(TurboroomError, match=r"too many samples.*even for 60s.*--selector"),
    ):
        fetch(f"http://{address}", START, END)


def test_a_namespace_is_chosen_and_its_quiet_spells_are_no_gaps(url):
    history = fetch(url, START, START + DAY, "namespace=ci")
    assert {pod.namespace for pod in history.pods} == {"ci"}
    assert (len(history.nodes), history.gaps) == (1, [])


def test_no_pod_series_says_what_to_enable(url):
    with pytest.raises(TurboroomError, match=r"no kube_pod_created from .*GKE's built-in"):
        fetch(url, START - 2 * DAY, START - DAY)
    with pytest.raises(TurboroomError, match=r'with cluster="other"; check the labels'):
        fetch(url, START, START + HOUR, "cluster=other")
