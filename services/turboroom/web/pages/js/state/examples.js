// Made-up traffic to try the pages with. A link holds the values, so a change here changes no link.

const poisson = { spacing: "poisson" };

const ON_GKE = {
  system: "gke",
  buffers: { active: "32", standby: "96" },
  cluster: { nodes: { pods_per_node: "8" } },
};

const classesAt = (time, count) =>
  [0, 1, 2, 3, 4].map((day) => ({
    burst: { count, over: "5m", every: "7d" },
    start: `${day}d${time}`,
    ...poisson,
  }));

const EXAMPLES = {
  "A product launch": {
    ...ON_GKE,
    traffic: {
      pod_duration: "2m",
      patterns: {
        length: "2h",
        seed: "7",
        parts: [
          { steady: { rate_per_second: "0.1" }, ...poisson },
          {
            ramp: { from_rate_per_second: "0", to_rate_per_second: "2.5" },
            start: "1h",
            end: "1h6m",
            ...poisson,
          },
          { burst: { count: "90", over: "75s", every: "30m" }, start: "10m", ...poisson },
        ],
      },
    },
  },
  "A day of sandboxes": {
    system: "sandbox_warm_pool",
    buffers: { active: "40" },
    limits: { p95: "5s" },
    price_per_pod_hour: "0.04",
    cluster: { scale_up_latency: "45s" },
    traffic: {
      pod_duration: "4m",
      patterns: {
        length: "24h",
        seed: "1",
        parts: [
          {
            wave: {
              min_rate_per_second: "0.02",
              max_rate_per_second: "0.2",
              period: "24h",
              peak_at: "14h",
            },
            ...poisson,
          },
          { burst: { count: "60", over: "45s", every: "2h" }, start: "30m", ...poisson },
          { burst: { count: "300", over: "90s" }, start: "17h", ...poisson },
        ],
      },
    },
  },
  "CI jobs every hour": {
    ...ON_GKE,
    traffic: {
      pod_duration: "8m",
      patterns: {
        length: "8h",
        seed: "3",
        parts: [
          { steady: { rate_per_second: "0.03" }, ...poisson },
          { burst: { count: "200", over: "2m", every: "1h" }, start: "20m", ...poisson },
        ],
      },
    },
  },
  "Large pods among small ones": {
    system: "cluster-autoscaler",
    buffers: { active: "8" },
    cluster: { nodes: { types: "m16:cpu=16,memory=64Gi,price=0.77" } },
    traffic: {
      kinds: "cpu=2,memory=8Gi",
      pod_duration: "20m",
      patterns: {
        length: "3h",
        seed: "1",
        parts: [
          { steady: { rate_per_second: "0.015" }, ...poisson },
          {
            burst: { count: "1", every: "30m" },
            start: "30m",
            size: "cpu=12,memory=48Gi",
            ...poisson,
          },
        ],
      },
    },
  },
  "Three weeks of classes": {
    system: "cluster-autoscaler",
    buffers: { active: "64" },
    price_per_pod_hour: "0.04",
    policy_search: { kind: "auto", time_zone: "Europe/Berlin" },
    cluster: { nodes: { pods_per_node: "8" } },
    traffic: {
      start_time: "2026-01-05T00:00:00+01:00",
      pod_duration: "90m",
      patterns: {
        length: "21d",
        seed: "1",
        parts: [
          { steady: { rate_per_second: "0.002" }, ...poisson },
          ...classesAt("9h", "150"),
          ...classesAt("13h30m", "90"),
        ],
      },
    },
  },
};

export const EXAMPLE_NAMES = Object.keys(EXAMPLES);

export const example = (name) => ({
  kind: "example",
  name,
  values: structuredClone(EXAMPLES[name]),
});

export const NEW_PARTS = {
  steady: { rate_per_second: "0.5" },
  burst: { count: "100", over: "30s" },
  ramp: { from_rate_per_second: "0", to_rate_per_second: "1" },
  wave: { min_rate_per_second: "0", max_rate_per_second: "1", period: "1h" },
};
