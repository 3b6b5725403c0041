"""Makes a scenario from traffic as it was described."""

from opentelemetry import trace

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.runtime.durations import MAX_MS
from turboroom.runtime.errors import over_limit
from turboroom.traffic.sources import Counted, Traffic

_tracer = trace.get_tracer(__name__)


def scenario_of(traffic: Traffic, capacity: Capacity, interrupt: Interrupt) -> Scenario:
    if capacity.reuses_room:
        traffic = traffic.without_waits(capacity.active_latency_ms, capacity.longest_pull_ms > 0)
    else:
        traffic = traffic.without_running_background()
    with _tracer.start_as_current_span("traffic.prepare") as span:
        arrivals = traffic.arrivals(interrupt)
        span.set_attribute("request_count", len(arrivals))
    window_ms = traffic.window_ms or int(arrivals.times_ms[-1]) + capacity.scale_up_latency_ms
    if window_ms > MAX_MS:
        problem = "the last arrival plus the scale-up latency passes 10 years; set a shorter one"
        raise over_limit("traffic.window", problem)
    interval_ms = traffic.source.interval_ms if isinstance(traffic.source, Counted) else None
    start_ms = None if traffic.start_time_ns is None else traffic.start_time_ns // 10**6
    return Scenario(
        arrivals, window_ms, capacity, counted_over_ms=interval_ms, start_time_ms=start_ms
    )
