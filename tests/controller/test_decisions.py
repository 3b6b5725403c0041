"""Sizes, conditions and events, with the clock passed in."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from support import weeks
from support.controllers import DAY, FOLLOW, spec
from turboroom.controller import advice, report
from turboroom.controller.advice import Advice
from turboroom.controller.buffers import Buffer
from turboroom.controller.coverage import Coverage
from turboroom.controller.decision import (
    Lateness,
    Situation,
    Tier,
    buffer_pod_of,
    may_resize,
    recommendation_for,
)
from turboroom.controller.problems import Problem
from turboroom.controller.status import Change, CheaperPod, PlanSummary, Status, Tuning, read_status
from turboroom.core.interrupt import Interrupt
from turboroom.kube.times import format_time
from turboroom.optimizer.domain.policy import Policy, steps_of
from turboroom.optimizer.domain.scenario import Buffers

NOW = 1_800_000_000
ALWAYS = Coverage(((NOW - 30 * DAY, NOW),))


def situation(asked=None, size=10, ages=(), **changes):
    asked = asked or spec(policy=FOLLOW)
    tiers = [Tier(ref, Buffer("", size, size)) for ref in asked.refs]
    arrivals = np.sort(NOW - np.array(ages, float))
    return replace(Situation(NOW, asked, tiers, ALWAYS, arrivals, Status()), **changes)


def active(situation):
    return recommendation_for(situation).sizes.active


def status(situation):
    return report.status_of(situation, recommendation_for(situation), 1)


def states(situation):
    return {each.type: (each.status, each.reason) for each in status(situation).conditions}


def planned(size, trust=advice.TRUSTED, digest=None, time=NOW):
    summary = PlanSummary(format_time(time), digest or spec().digest, trust, "why")
    return Advice(Policy(Buffers(size, 0)), summary)


def test_each_minute_has_the_sizes_that_were_simulated():
    period = {"weekdays": [1], "start": "08:00", "end": "12:00", "buffers": {"active": 9}}
    asked = spec(policy=FOLLOW | {"periods": [period], "timeZone": weeks.ZONE}, maxActive=999)
    times_ms = weeks.weeks_of(weeks.classes, seed=1, days=1).arrivals(Interrupt()).times_ms
    steps = steps_of(asked.policy, times_ms, weeks.MONDAY_MS, DAY * 1000).rows
    start = weeks.MONDAY_MS / 1000
    day = situation(asked, arrivals=start + times_ms / 1000)
    sizes = [
        active(replace(day, now=now, coverage=Coverage(((start, now),))))
        for now in start + np.arange(0, DAY, 60)
    ]
    assert len(steps) > 100
    assert (
        sizes
        == steps[steps[:, 0].searchsorted(np.arange(0, DAY, 60) * 1000, "right") - 1, 1].tolist()
    )


def test_it_never_passes_the_maximum():
    crowded = situation(ages=range(1, 100))
    assert (active(crowded), states(crowded)["Limited"]) == (50, ("True", "MaxReached"))
    assert active(situation(spec(), size=80, advice=planned(3, "NotChecked"))) == 50


@pytest.mark.parametrize(
    ("gap", "ages", "expected"),
    [
        ((0, 0), [100, 1000, 1100], 2),
        ((3600, 0), [3700, 3800, 4400, 4600], 4),  # It is still going on.
        ((3600, 300), [100, 3700, 3800, 4400], 4),  # 300 s after it, and 600 s before it.
        ((3600, 300), [400, 500, 600, 700, 3700], 5),  # Pods that outlived it ask for more.
        ((3600, 1000), [100, 3700, 3800], 2),
    ],
)
def test_a_gap_is_no_quiet_spell(gap, ages, expected):
    coverage = Coverage.of([(NOW - DAY, NOW - gap[0]), (NOW - gap[1], NOW)])
    known = [age for age in ages if NOW - age >= coverage.reaching_back(900, NOW)]
    assert active(situation(ages=known, coverage=coverage)) == expected


def test_a_lost_store_lowers_nothing_until_the_lookback_is_covered():
    young = situation(coverage=Coverage(((NOW - 60, NOW),)))
    assert active(young) == 1  # On the first day there was nothing to lose.
    lost = replace(young, before=status(situation()))
    assert (active(lost), states(lost)["Recording"]) == (10, ("True", "AfterGap"))
    assert active(replace(lost, before=status(lost))) == 10
    assert active(replace(lost, coverage=Coverage(((NOW - 900, NOW),)))) == 1
    assert active(situation(arrivals=None)) == active(situation(coverage=Coverage())) == 10


def test_a_plan_for_other_pods_or_buffers_sets_nothing():
    other = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "other"}
    for changes in ({"activeRef": other}, {"selector": {}}):
        shown = status(situation(spec(**changes), advice=planned(40)))
        assert (shown.recommended, shown.policy, shown.plan) == (None, None, None)
    assert active(situation(spec(pricePerPodHour=1), advice=planned(40))) == 40


@pytest.mark.parametrize(
    ("advised", "size", "ready"),
    [
        (planned(3), 3, ("True", "Applying")),
        (planned(3, "TooLittleHistory"), 10, ("False", "TooLittleHistory")),
        (planned(3, "DisagreesWithHistory"), 10, ("False", "DisagreesWithHistory")),
        (planned(30, "DisagreesWithHistory"), 30, ("False", "DisagreesWithHistory")),
        (planned(3, digest=spec(maxActive=9).digest), 10, ("False", "SpecChanged")),
    ],
)
def test_only_a_trusted_plan_lowers(advised, size, ready):
    now = situation(spec(), advice=advised)
    assert (active(now), states(now)["Ready"]) == (size, ready)


def test_the_last_policy_goes_on_without_the_optimizer():
    away = Problem("OptimizerUnavailable", "no answer")
    written = read_status(msgspec.to_builtins(status(situation(spec(), advice=planned(3)))))
    later = situation(spec(), advice=advice.advice_in(written), planning_problem=away)
    assert (active(later), states(later)["Ready"][0]) == (3, "True")
    assert states(later)["Planned"] == ("False", "OptimizerUnavailable")
    never = replace(later, advice=None)
    assert (recommendation_for(never), states(never)["Ready"][1]) == (None, "OptimizerUnavailable")


@pytest.mark.parametrize("written", [None, 7, {"plan": {}}, {"conditions": [{}]}])
def test_a_damaged_status_is_none(written):
    assert read_status(written) == Status()


def test_what_may_be_resized():
    [tier], rival = situation().tiers, Problem("Conflict", "")
    assert may_resize(spec(), tier, 3)
    assert not may_resize(spec(), tier, 10)
    assert not may_resize(spec(mode=None), tier, 3)
    assert not may_resize(spec(), tier._replace(problem=rival), 3)


@pytest.mark.parametrize(
    ("lateness", "hours", "state", "shown"),
    [
        (Lateness(1000, [10]), 24, ("True", "TargetsMet"), "1.0%"),
        (Lateness(1000, [11]), 24, ("False", "TargetMissed"), "1.1%"),
        (Lateness(1000, [11]), 2, ("False", "TargetMissed"), "1.1%"),
        (Lateness(9000, [1]), 2, ("Unknown", "PartlyRecorded"), "<0.1%"),
        (Lateness(0, [0]), 24, ("Unknown", "NoPods"), None),
    ],
)
def test_met_is_said_only_of_what_was_seen(lateness, hours, state, shown):
    coverage = Coverage(((NOW - hours * 3600, NOW),))
    now = situation(spec(), advice=planned(3), lateness=lateness, coverage=coverage)
    assert (states(now)["TargetsMet"], status(now).observed.late_percent) == (state, shown)


def test_pods_whose_starts_are_not_known_meet_no_target():
    now = situation(spec(), advice=planned(3), lateness=Lateness(1000, [0], since=NOW - 7200))
    assert states(now)["TargetsMet"] == ("Unknown", "PartlyRecorded")


def test_a_selector_that_finds_no_pod_is_shown():
    for count in (0, 7):
        shown = status(situation(lateness=Lateness(count, [])))
        assert (shown.observed.pod_count, shown.observed.late_share) == (count, None)
        assert ("found no pod" in shown.condition("Ready").message) == (count == 0)


def test_what_holds_a_buffer_down():
    too_low = situation(spec(), advice=planned(50, "MaxTooLow"))
    assert states(too_low)["Limited"] == ("True", "MaxReached")
    [tier] = situation().tiers
    assert tier.without_pending(0) == tier
    pending = situation(tiers=[tier.without_pending(4)])
    assert states(pending)["Limited"] == ("True", "PodsPending")
    assert (pending.tiers[0].buffer.real_size, tier.without_pending(99).buffer.real_size) == (6, 0)


def test_each_change_is_one_event_and_keeps_its_time():
    well = situation()
    [tier], first = well.tiers, status(well)
    assert [each.reason for each in report.events_between(Status(), first)] == ["PolicyChanged"]
    missing = [Tier(tier.ref, None, Problem("TargetNotFound", "gone"))]
    ill = status(replace(well, tiers=missing, before=first))
    assert list(report.events_between(first, ill)) == [("TargetNotFound", "gone", True)]
    coverage = Coverage(((ALWAYS.start, NOW + 60),))
    later = replace(well, before=ill, now=NOW + 60, coverage=coverage)
    assert status(replace(later, tiers=missing)) == ill
    mended = status(later)
    assert [each.is_warning for each in report.events_between(ill, mended)] == [False, False]
    times = {each.type: each.last_transition_time for each in mended.conditions}
    assert (times["Ready"], times["Recording"]) == (format_time(NOW + 60), format_time(NOW))


@pytest.mark.parametrize(
    ("spans", "first_day", "lack"),
    [
        ([(0, 20)], 0, None),
        ([(14, 20)], 14, "6d"),
        ([(0, 9.5), (10, 20)], 0, None),
        ([(0, 8), (10, 20)], 10, None),
        ([(12, 15.25), (15.5, 20)], 12, "6h of the week has never"),
        ([(12, 12.25), (12.5, 20)], 12, None),  # That time came again.
        ([(0, 14), (17, 20)], 0, "gaps take 15%"),
    ],
)
def test_the_history_that_a_plan_gets(spans, first_day, lack):
    now = NOW + 20 * DAY
    coverage = Coverage.of((NOW + start * DAY, NOW + end * DAY) for start, end in spans)
    since = advice.window_start(coverage, coverage.start, now)
    shortage = advice.shortage(coverage, since, now, pod_count=100)
    assert since == NOW + first_day * DAY
    assert lack in shortage.message if lack else shortage is None
    assert advice.shortage(coverage, since, now, pod_count=99)


@pytest.mark.parametrize(
    ("advised", "seeded", "is_due"),
    [
        (None, 0, True),
        (planned(1, time=NOW - 7200), 0, False),
        (planned(1, time=NOW - 6 * 3600), 0, True),
        (planned(1, time=NOW - 7200), NOW - 1, True),
        (planned(1, digest="earlier"), 0, True),
        (planned(1, "TooLittleHistory", time=NOW - 7200), 0, True),
    ],
)
def test_when_a_plan_is_due(advised, seeded, is_due):
    assert advice.is_due(advised, spec(), 6 * 3600, seeded, NOW) == is_due


def test_a_plan_for_another_pod_template_lowers_nothing():
    large, small = (spec().with_buffer_pod({"cpu": each}) for each in "41")
    made = planned(3, digest=large.digest)
    assert active(situation(large, advice=made)) == 3
    changed = situation(small, advice=made)
    assert (active(changed), states(changed)["Trusted"]) == (10, ("False", "SpecChanged"))
    assert advice.is_due(made, small, 3600, 0, NOW)
    assert status(changed).buffer_pod == {"cpu": "1"}


def test_the_buffer_pod_is_no_larger_than_that_of_either_buffer():
    def pod_of(*pods):
        tiers = [Tier(spec().refs[0], pod and Buffer("", 1, 1, pod=pod)) for pod in pods]
        return buffer_pod_of(tiers, Status(buffer_pod={"cpu": "7"}))

    assert pod_of({"cpu": 2, "memory": 2**30}, {"cpu": 0.5}) == {"cpu": "500m"}
    assert pod_of({"cpu": 2}, None) == {"cpu": "7"}


def test_cheaper_settings_are_announced_once():
    def status(saving):
        tuning = Tuning("", (Change("cluster.placement", "spread", "pack", saving),))
        return Status(plan=PlanSummary("", "", "", "", tuning=tuning))

    (event,) = report.events_between(Status(), status(1))
    assert (event.reason, "cluster.placement=pack" in event.message) == ("CheaperSettings", True)
    assert not [*report.events_between(status(1), status(2))]


def test_a_cheaper_pod_is_announced_once():
    def recommending(saving):
        cheaper = CheaperPod({"cpu": "4"}, saving)
        return Status(plan=PlanSummary("", "", "", "", cheaper_buffer_pod=cheaper))

    [event] = report.events_between(Status(), recommending(2))
    assert (event.reason, event.message.endswith("4 CPUs")) == ("CheaperBufferPod", True)
    assert not list(report.events_between(recommending(2), recommending(3)))
