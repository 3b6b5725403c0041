image:
  repository: ""  # Required: where you pushed the image of deploy/Dockerfile.
  tag: ""  # Empty: the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

otlpEndpoint: ""  # Where the services send traces and metrics. Empty: nowhere.
hostNetwork: false  # For clusters without a pod network.

# The ports have no TLS. This policy admits the release's own pods, and the peers in `from`.
networkPolicy:
  enabled: true
  from: []

# For the PCT service and the controller; see docs/operations.md#monitoring.
monitoring:
  podMonitor: false  # Serve metrics, and have the Prometheus Operator scrape them.
  alerts: false  # A PrometheusRule for each. It needs podMonitor.
  dashboard: false  # The PCT service's, as a ConfigMap with Grafana's label grafana_dashboard.
  labels: {}  # Put on all of these, such as the `release` that your Prometheus selects.
  port: 9464  # The PCT service's, over IPv4.

pct:
  enabled: true
  mode: device-plugin  # Or dra.
  # The node file, as in docs/files.md. A change restarts the DaemonSet's pods.
  # An nri-plugins policy (alone, in a List or as its chart's values) replaces these defaults whole.
  # To change from one of these forms to another, upgrade without --reuse-values.
  config:
    version: 1
    cpuClasses:
      - name: hp
        pctPriority: high
        pctMinFreq: base
        pctMaxFreq: turbo
        publishExtendedResource: true
      - name: lp
        pctPriority: low
        pctMinFreq: min
        pctMaxFreq: base
  # For a trial without the hardware: a built-in platform's name, or a platform file's content.
  emulate: null
  # Before an uninstall: end all leases, and restore each node's hardware and cpusets.
  retire: false
  gracePeriod: 30s
  port: 50051  # The read-only listener.
  hostPaths:
    kubelet: /var/lib/kubelet  # Its --root-dir.
    nri: /var/run/nri  # Holds nri.sock.
    cdi: /var/run/cdi
    state: /var/lib/turboroom
    run: /run/turboroom  # Gets pct.sock and hp-cpus.
  priorityClassName: system-node-critical
  # GKE admits a system-* class outside kube-system only under a quota. This one limits nothing.
  # It is tested on an API server with the same rule, and not on GKE.
  resourceQuota: true
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists}
  env: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    # No CPU limit: a throttled NRI plugin is dropped by the runtime.
    limits: {memory: 256Mi}

optimizer:
  enabled: true
  replicas: 1
  maxJobs: 2
  port: 50052
  httpPort: 8080  # The pages. They have no login.
  allowedHosts: []  # Names for them besides localhost and the Service's, such as an Ingress's.
  nodeSelector: {}
  tolerations: []
  env: []
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {cpu: "4", memory: 4Gi}

# Keeps buffers sized, for each BufferAutoscaler. `helm upgrade` does not install their CRD, so
# before one, run `kubectl apply -f` on this chart's folder crds/.
controller:
  enabled: false  # Off, since without a default StorageClass its pod would never start.
  optimizer: ""  # HOST:PORT. Empty: this release's. Without any, only a `policy` runs, not `targets`.
  retention: 28d  # How long the history of pods is kept.
  planInterval: 6h
  # Holds the Lease turboroom-controller. Give every install the same one, so that only one acts.
  leaseNamespace: default
  # What it may resize besides Deployments, StatefulSets, ReplicaSets, SandboxWarmPools and
  # CapacityBuffers. Each needs a scale subresource: [{group: example.com, resource: pools}].
  extraScalables: []
  storage:
    size: 10Gi  # Of the claim that the chart makes. An uninstall keeps it.
    storageClass: ""  # Empty: the cluster's default.
    existingClaim: ""  # A claim of your own instead.
    # Or any volume source, such as {emptyDir: {}} for a trial. User 10001 must own a hostPath.
    volume: {}
  port: 50053  # Health checks only.
  metricsPort: 9465  # With monitoring.podMonitor.
  nodeSelector: {}
  tolerations: []
  env: []
  resources:
    requests: {cpu: 100m, memory: 300Mi}
    # `controller seed` runs in the same container, and needs about 0.5 GB for 100,000 pods.
    limits: {memory: 2Gi}
