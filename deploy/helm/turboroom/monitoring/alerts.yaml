# Prometheus rules for the PCT service. Each target needs a `node` label.
# The chart puts its own job in the place of turboroom-pct.
groups:
  - name: turboroom-pct
    rules:
      - alert: TurboroomDown
        expr: max by (namespace, node) (up{job="turboroom-pct"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The PCT service on {{ $labels.node }} does not answer.
          description: Leases stay, but none can be taken and drift is not repaired. Read the service's log.

      # Without a pod there is no `up` to be 0. This misses one node without a pod while another has
      # one, and fires while all PCT nodes are scaled away.
      - alert: TurboroomAbsent
        expr: absent(up{job="turboroom-pct"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Prometheus finds no PCT service on any node.
          description: Check that the DaemonSet has pods, and that Prometheus selects the PodMonitor.

      # A CPU is offline or has left the HP CLOS, TF or CP is off, a fault holds it back, or its punit
      # is overfull. Throttling for heat or power is not seen.
      - alert: TurboroomLeaseWithoutHpFrequency
        expr: max by (namespace, node) (turboroom_pct_leases_without_hp_frequency{job="turboroom-pct"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: HP leases on {{ $labels.node }} lack their frequency ({{ $value }} in all).
          description: Their holders run slower and are not told. Run `turboroom pct status` there.

      - alert: TurboroomCpusHeldBack
        expr: max by (namespace, node, cause) (turboroom_pct_cpus_held_back{job="turboroom-pct"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A setting of {{ $labels.node }} ({{ $labels.cause }}) keeps {{ $value }} CPUs from their speed.
          description: Run `turboroom pct status` there, which names the CPUs and the cure.

      # Not for a node that has never had the SST device, so the DaemonSet can span a mixed cluster.
      - alert: TurboroomCapacityGone
        expr: max by (namespace, node, package) (turboroom_pct_hp_cpus_capacity{job="turboroom-pct"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Package {{ $labels.package }} of {{ $labels.node }} has no HP cores, free or leased.
          description: The driver may be missing, TF may be off, or other cores may fill its buckets. Run `turboroom pct status` there.

      - alert: TurboroomDriftRepaired
        expr: sum by (namespace, node) (increase(turboroom_pct_drift_repairs_total{job="turboroom-pct"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Something else changed the SST settings of {{ $labels.node }}, and they were put back.
          description: The service's log names the registers. Look for another tool that manages them.

      # A BIOS that blocks writes raises this too.
      - alert: TurboroomFailing
        expr: sum by (namespace, node) (increase(turboroom_pct_failures_total{job="turboroom-pct"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The PCT service on {{ $labels.node }} keeps failing to read or change the hardware, or to save its state.
          description: Its other metrics may be out of date. Run `turboroom pct status` there, or read its log.
