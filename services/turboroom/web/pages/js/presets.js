// Worked examples. A link holds their values, so changing one never changes a link.

const poisson = { spacing: "poisson" };

export const TRAFFIC = {
  "A product launch": {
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
  "A day of sandboxes": {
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
  "CI jobs every hour": {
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
  "Two pods a second": {
    pod_duration: "20s",
    patterns: {
      length: "30m",
      seed: "1",
      parts: [{ steady: { rate_per_second: "2" }, spacing: "even" }],
    },
  },
};

export const NEW_PARTS = {
  steady: { rate_per_second: "0.5" },
  burst: { count: "100", over: "30s" },
  ramp: { from_rate_per_second: "0", to_rate_per_second: "1" },
  wave: { min_rate_per_second: "0", max_rate_per_second: "1", period: "1h" },
};

// Keys are those of the requests, and values are as typed.
export const defaults = () =>
  structuredClone({
    traffic: TRAFFIC["A product launch"],
    file: {}, // A trace that stands in for the patterns: its id, name, description and options.
    draft: {}, // Those options as they are being edited. No link holds them.
    cluster: {
      dispatch: "first-ready",
      active_latency: "1s",
      resume_latency: "30s",
      scale_up_latency: "90s",
      idle_timeout: "5m",
      standby_cost: "0.05",
    },
    buffers: { active: "30", standby: "90" },
    limits: { p50: "", p90: "1s", p95: "", p99: "30s" },
    search: { price_per_pod_hour: "0.04" },
    exports: { format: "capacity_buffer", pod_template: "web" },
    pinned: {}, // The traffic, file, cluster and buffers of a run to compare with.
    view: {},
  });
