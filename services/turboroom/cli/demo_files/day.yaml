# A day of sandbox starts: a daily wave, a batch every two hours, and one launch.
version: 1
traffic:
  pod_duration: 4m
  patterns:
    length: 24h
    seed: 1
    parts:
      - wave: {min_rate_per_second: 0.02, max_rate_per_second: 0.2, peak_at: 14h}
        spacing: poisson
      - burst: {count: 60, over: 45s, every: 2h}
        start: 30m
        spacing: poisson
      - burst: {count: 300, over: 90s}
        start: 17h
        spacing: poisson
cluster:
  dispatch: first-ready
targets:
  - {percentile: 90, max_latency: 1s}
  - {percentile: 99, max_latency: 30s}
