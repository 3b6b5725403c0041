# Two hours around a product launch, with a batch job that runs every half hour.
version: 1
traffic:
  pod_duration: 5m
  patterns:
    length: 2h
    seed: 7
    parts:
      - steady: {rate_per_second: 0.2}
        spacing: poisson
      - ramp: {from_rate_per_second: 0, to_rate_per_second: 3}
        start: 1h
        end: 1h5m
        spacing: poisson
      - burst: {count: 80, over: 20s, every: 30m}
        start: 10m
        pod_duration: 2m
cluster:
  resume_latency: 30s
  scale_up_latency: 90s
buffers: {active: 40, standby: 200}
targets:
  - {percentile: 90, max_latency: 1s}
  - {percentile: 99, max_latency: 30s}
