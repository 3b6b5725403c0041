# Two made-up weeks of 20-minute sessions: most come in the evening, with a rush at 20:00.
# It holds only traffic, so it takes the same flags as a trace of your own.
version: 1
traffic:
  start_time: 2026-01-05T00:00:00+01:00  # A Monday in Berlin.
  pod_duration: 20m
  patterns:
    length: 14d
    seed: 1
    parts:
      - wave: {min_rate_per_second: 0.001, max_rate_per_second: 0.01, period: 24h, peak_at: 20h}
        spacing: poisson
      - {burst: {count: 120, over: 10m, every: 24h}, start: 20h, spacing: poisson}
