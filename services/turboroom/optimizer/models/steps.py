"""The steps that a kernel is given."""

import numpy as np

from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.policy import Policy, Sizing, Steps, steps_of
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.runtime.errors import over_limit
from turboroom.traffic.arrivals import MAX_REQUESTS


def steps_in(scenario: Scenario, sizing: Sizing) -> Steps:
    if isinstance(sizing, Steps):
        _check_work(sizing)
        return sizing
    if not isinstance(sizing, Policy):
        return Steps(np.array([[0, *sizing]]))
    steps = steps_of(sizing, scenario.arrivals.times_ms, scenario.start_time_ms, scenario.window_ms)
    _check_work(steps)
    steps.later[:, 0] += scenario.capacity.policy_delay_ms
    return steps


def _check_work(steps: Steps) -> None:
    """Each pod that a buffer gains is as much work as a request."""
    if (most := max(steps.most)) > MAX_BUFFER_PODS:
        problem = f"a buffer would reach {most:,} pods; the limit is {MAX_BUFFER_PODS:,}"
        raise over_limit("policy", problem)
    if (gained := np.diff(steps.rows[:, 1:], axis=0).clip(min=0).sum()) > MAX_REQUESTS:
        problem = f"its rises add up to {gained:,} pods; the limit is {MAX_REQUESTS:,}"
        raise over_limit("policy", problem)
