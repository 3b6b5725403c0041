import numpy as np
import pytest
from google.protobuf.json_format import ParseDict

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.traffic.messages import read_traffic

POISSON = {"spacing": "SPACING_POISSON"}


def generated(*parts, length="10s", seed=0, **traffic):
    message = {"patterns": {"length": length, "seed": seed, "parts": parts}} | traffic
    return read_traffic(ParseDict(message, pb.Traffic()), Interrupt())


def times(*parts, **settings):
    return generated(*parts, **settings)[0].times_ms.tolist()


@pytest.mark.parametrize(("rate", "gap_ms"), [(2, 500), (0.1, 10_000), (1 / 3, 3000), (1000, 1)])
def test_a_steady_rate_is_exactly_even(rate, gap_ms):
    assert times({"steady": {"ratePerSecond": rate}}, length="600s") == [*range(0, 600_000, gap_ms)]


def test_a_part_keeps_to_its_start_and_end():
    assert times({"steady": {"ratePerSecond": 1}, "start": "2s", "end": "5s"}) == [2000, 3000, 4000]


def test_bursts():
    assert times({"burst": {"count": 3}, "start": "1s"}) == [1000] * 3
    repeating = {"burst": {"count": 2, "over": "3s", "every": "4s"}, "start": "1s"}
    assert times(repeating) == [1000, 2500, 5000, 6500, 9000]


def test_a_random_burst_holds_exactly_its_count():
    found = times({"burst": {"count": 500, "over": "2s"}, "start": "3s"} | POISSON)
    assert (len(found), found[0] >= 3000, found[-1] < 5000) == (500, True, True)
    assert len(set(found)) > 400


@pytest.mark.parametrize(("first", "last", "halves"), [(0, 80, [100, 300]), (80, 0, [300, 100])])
def test_a_ramp_follows_its_rate(first, last, halves):
    found = times({"ramp": {"fromRatePerSecond": first, "toRatePerSecond": last}})
    assert np.histogram(found, [0, 5000, 10_000])[0].tolist() == halves


def test_a_wave_follows_its_rate_over_several_days():
    wave = {"wave": {"minRatePerSecond": 0, "maxRatePerSecond": 1, "peakAt": "50400s"}}
    found = times(wave | {"start": "3600s"}, length="259200s")
    hourly = np.histogram(found, np.arange(1, 73) * 3_600_000)[0]
    seconds = np.arange(3600, 259_200) + 0.5
    rate = (1 + np.cos(2 * np.pi * (seconds - 50_400) / 86_400)) / 2
    assert hourly == pytest.approx(rate.reshape(-1, 3600).sum(axis=1), abs=1.01)


def test_poisson_gaps_are_exponential():
    gaps = np.diff(times({"steady": {"ratePerSecond": 1}} | POISSON, length="100000s")) / 1000
    assert (gaps.mean(), gaps.std()) == pytest.approx((1, 1), rel=0.02)
    assert (gaps > 2).mean() == pytest.approx(np.exp(-2), rel=0.03)


def test_a_seed_gives_the_same_traffic_in_every_release():
    # Stored scenarios depend on these values.
    part = {"steady": {"ratePerSecond": 0.5}} | POISSON
    assert times(part, seed=1) == [1434, 7444, 7755]
    assert times(part, seed=2) != times(part, seed=1)


def test_parts_add_up_and_keep_their_pod_durations():
    random = {"steady": {"ratePerSecond": 3}} | POISSON
    burst = {"burst": {"count": 2}, "start": "5s", "podDuration": "7s"}
    arrivals, window_ms = generated(random, burst, podDuration="1s")
    assert arrivals.times_ms[arrivals.durations_ms == 1000].tolist() == times(random)
    assert arrivals.times_ms[arrivals.durations_ms == 7000].tolist() == [5000, 5000]
    assert window_ms == 10_000


def test_counts_spread_over_their_intervals():
    def read(**more):
        counts = {"interval": "60s", "counts": [2, 0, 3, 0]} | more
        return read_traffic(ParseDict({"counts": counts}, pb.Traffic()), Interrupt())

    even, window_ms = read()
    assert (even.times_ms.tolist(), window_ms) == ([0, 30_000, 120_000, 140_000, 160_000], 240_000)
    random = read(**POISSON)[0].times_ms
    assert (random // 60_000).tolist() == [0, 0, 2, 2, 2]
    assert random.tolist() != even.times_ms.tolist()


def test_the_size_of_the_pieces_does_not_change_the_traffic(monkeypatch):
    parts = [{"steady": {"ratePerSecond": 30}} | POISSON, {"burst": {"count": 9, "every": "2s"}}]
    parts.append({"burst": {"count": 50, "over": "3s", "every": "4s"}} | POISSON)
    whole = times(*parts)
    monkeypatch.setattr("turboroom.traffic.patterns._PIECE", 7)
    assert times(*parts) == whole
