# For `promtool test rules`. Every alert has a case in which it fires, and others in which it must not.
rule_files:
  - ../../deploy/helm/turboroom/monitoring/alerts.yaml
  - ../../deploy/helm/turboroom/monitoring/controller-alerts.yaml
evaluation_interval: 1m

tests:
  - name: a service that stays down, and not one that restarts or whose node has left
    interval: 1m
    input_series:
      - {series: 'up{job="turboroom-pct", node="down"}', values: 1 0x10 1x10}
      - {series: 'up{job="turboroom-pct", node="restarts"}', values: 1 0x2 1x20}
      - {series: 'up{job="turboroom-pct", node="left"}', values: 1 stale}
      - {series: 'up{job="turboroom-pct", node="new-pod", pod="old"}', values: 0x20}
      - {series: 'up{job="turboroom-pct", node="new-pod", pod="new"}', values: 1x20}
      - {series: 'up{job="other", node="other"}', values: 0x20}
    alert_rule_test:
      - {alertname: TurboroomDown, eval_time: 3m}
      - alertname: TurboroomDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {node: down, severity: critical}
            exp_annotations:
              summary: The PCT service on down does not answer.
              description: Leases stay, but none can be taken and drift is not repaired. Read the service's log.
      - {alertname: TurboroomDown, eval_time: 13m}
      - {alertname: TurboroomAbsent, eval_time: 20m}

  - name: no service anywhere
    interval: 1m
    input_series:
      - {series: 'up{job="turboroom-pct", node="last"}', values: 1 stale}
      - {series: 'up{job="other"}', values: 1x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing", job!="turboroom-controller"}', eval_time: 10m}
      - expr: ALERTS{job!="turboroom-controller"}
        eval_time: 17m
        exp_samples:
          - labels: 'ALERTS{alertname="TurboroomAbsent", alertstate="firing", job="turboroom-pct", severity="warning"}'
            value: 1

  - name: leases that stay slow, and not one that is repaired
    interval: 1m
    input_series:
      - {series: 'turboroom_pct_leases_without_hp_frequency{job="turboroom-pct", node="slow"}', values: 0 3x5 0x5}
      - {series: 'turboroom_pct_leases_without_hp_frequency{job="turboroom-pct", node="repaired"}', values: 0 1 0x10}
    alert_rule_test:
      - {alertname: TurboroomLeaseWithoutHpFrequency, eval_time: 1m}
      - alertname: TurboroomLeaseWithoutHpFrequency
        eval_time: 4m
        exp_alerts:
          - exp_labels: {node: slow, severity: critical}
            exp_annotations:
              summary: HP leases on slow lack their frequency (3 in all).
              description: Their holders run slower and are not told. Run `turboroom pct status` there.
      - {alertname: TurboroomLeaseWithoutHpFrequency, eval_time: 8m}

  - name: CPUs that stay held back, and not those that are freed at once
    interval: 1m
    input_series:
      - {series: 'turboroom_pct_cpus_held_back{job="turboroom-pct", node="a", cause="clos_max"}', values: 0 112x5 0x5}
      - {series: 'turboroom_pct_cpus_held_back{job="turboroom-pct", node="a", cause="no_turbo"}', values: 0 32 0x10}
    alert_rule_test:
      - {alertname: TurboroomCpusHeldBack, eval_time: 1m}
      - alertname: TurboroomCpusHeldBack
        eval_time: 4m
        exp_alerts:
          - exp_labels: {node: a, cause: clos_max, severity: critical}
            exp_annotations:
              summary: A setting of a (clos_max) keeps 112 CPUs from their speed.
              description: Run `turboroom pct status` there, which names the CPUs and the cure.
      - {alertname: TurboroomCpusHeldBack, eval_time: 8m}

  - name: one package without capacity, and not one that has it back soon
    interval: 1m
    input_series:
      - {series: 'turboroom_pct_hp_cpus_capacity{job="turboroom-pct", node="a", package="0"}', values: 16x15}
      - {series: 'turboroom_pct_hp_cpus_capacity{job="turboroom-pct", node="a", package="1"}', values: 16 0x8 16x5}
      - {series: 'turboroom_pct_hp_cpus_capacity{job="turboroom-pct", node="b", package="0"}', values: 0x3 2x10}
    alert_rule_test:
      - {alertname: TurboroomCapacityGone, eval_time: 3m}
      - alertname: TurboroomCapacityGone
        eval_time: 7m
        exp_alerts:
          - exp_labels: {node: a, package: "1", severity: warning}
            exp_annotations:
              summary: Package 1 of a has no HP cores, free or leased.
              description: The driver may be missing, TF may be off, or other cores may fill its buckets. Run `turboroom pct status` there.
      - {alertname: TurboroomCapacityGone, eval_time: 11m}

  - name: a new repair, and not old ones or a restart
    interval: 1m
    input_series:
      - {series: 'turboroom_pct_drift_repairs_total{job="turboroom-pct", node="drifts"}', values: 0x4 1x30}
      - {series: 'turboroom_pct_drift_repairs_total{job="turboroom-pct", node="long-ago"}', values: 7x35}
      - {series: 'turboroom_pct_drift_repairs_total{job="turboroom-pct", node="restarts"}', values: 7x4 0x30}
    alert_rule_test:
      - {alertname: TurboroomDriftRepaired, eval_time: 4m}
      - alertname: TurboroomDriftRepaired
        eval_time: 6m
        exp_alerts:
          - exp_labels: {node: drifts, severity: warning}
            exp_annotations:
              summary: Something else changed the SST settings of drifts, and they were put back.
              description: The service's log names the registers. Look for another tool that manages them.
      - {alertname: TurboroomDriftRepaired, eval_time: 21m}

  - name: failures that go on, and not a single one
    interval: 30s
    input_series:
      - {series: 'turboroom_pct_failures_total{job="turboroom-pct", node="broken"}', values: 0+6x20 120x10}
      - {series: 'turboroom_pct_failures_total{job="turboroom-pct", node="once"}', values: 0 1x30}
    alert_rule_test:
      - {alertname: TurboroomFailing, eval_time: 1m}
      - alertname: TurboroomFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {node: broken, severity: critical}
            exp_annotations:
              summary: The PCT service on broken keeps failing to read or change the hardware, or to save its state.
              description: Its other metrics may be out of date. Run `turboroom pct status` there, or read its log.
      - {alertname: TurboroomFailing, eval_time: 14m}

  - name: a controller that hangs, is down or keeps crashing, and not one that restarts or waits for another
    interval: 1m
    input_series:
      - {series: 'up{job="turboroom-controller", namespace="hangs"}', values: 1x20}
      - {series: 'turboroom_controller_last_pass_timestamp_seconds{job="turboroom-controller", namespace="hangs"}', values: 0+60x5 300x15}
      - {series: 'up{job="turboroom-controller", namespace="down"}', values: 1x5 0x15}
      - {series: 'turboroom_controller_last_pass_timestamp_seconds{job="turboroom-controller", namespace="down"}', values: 0+60x5 stale}
      - {series: 'up{job="turboroom-controller", namespace="crashes"}', values: 1x5 0 1 0 1 0 1 0 1 0 1 0 1}
      - {series: 'turboroom_controller_last_pass_timestamp_seconds{job="turboroom-controller", namespace="crashes"}', values: 0+60x5 stale 0 stale 0 stale 0 stale 0 stale 0 stale 0}
      - {series: 'up{job="turboroom-controller", namespace="restarts"}', values: 1x9 0x2 1x10}
      - {series: 'turboroom_controller_last_pass_timestamp_seconds{job="turboroom-controller", namespace="restarts"}', values: 0+60x9 stale _ _ 0 0 900+60x5}
      - {series: 'up{job="turboroom-controller", namespace="two", pod="acts"}', values: 1x20}
      - {series: 'turboroom_controller_last_pass_timestamp_seconds{job="turboroom-controller", namespace="two", pod="acts"}', values: 0+60x20}
      - {series: 'up{job="turboroom-controller", namespace="two", pod="waits"}', values: 1x20}
      - {series: 'turboroom_controller_last_pass_timestamp_seconds{job="turboroom-controller", namespace="two", pod="waits"}', values: 0x20}
    alert_rule_test:
      - {alertname: TurboroomControllerStalled, eval_time: 14m}
      - alertname: TurboroomControllerStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {namespace: hangs, severity: critical}
            exp_annotations: &stalled
              summary: The controller is down, or does not evaluate its BufferAutoscalers.
              description: Buffers keep their last sizes. Read its log, and see who holds the Lease turboroom-controller.
          - exp_labels: {namespace: down, severity: critical}
            exp_annotations: *stalled
          - exp_labels: {namespace: crashes, severity: critical}
            exp_annotations: *stalled
      - {alertname: TurboroomControllerAbsent, eval_time: 16m}

  - name: no controller
    interval: 1m
    input_series:
      - {series: 'up{job="turboroom-controller", namespace="gone"}', values: 1 stale}
      - {series: 'up{job="other"}', values: 1x20}
    alert_rule_test:
      - {alertname: TurboroomControllerAbsent, eval_time: 9m}
      - alertname: TurboroomControllerAbsent
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: turboroom-controller, severity: critical}
            exp_annotations:
              summary: Prometheus finds no controller.
              description: Check that its pod runs, that its claim is bound, and that Prometheus selects the PodMonitor.

  - name: recording that stays off, and not a short gap
    interval: 1m
    input_series:
      - {series: 'turboroom_controller_recording{job="turboroom-controller", namespace="off"}', values: 1 0x12 1x5}
      - {series: 'turboroom_controller_recording{job="turboroom-controller", namespace="gap"}', values: 1x8 0x5 1x5}
      - {series: 'turboroom_controller_recording{job="turboroom-controller", namespace="two", pod="acts"}', values: 1x20}
      - {series: 'turboroom_controller_recording{job="turboroom-controller", namespace="two", pod="waits"}', values: 0x20}
    alert_rule_test:
      - {alertname: TurboroomControllerNotRecording, eval_time: 9m}
      - alertname: TurboroomControllerNotRecording
        eval_time: 12m
        exp_alerts:
          - exp_labels: {namespace: "off", severity: warning}
            exp_annotations:
              summary: The controller does not record pods.
              description: The history has a gap, and policies cannot follow the load. Read its log.
      - {alertname: TurboroomControllerNotRecording, eval_time: 15m}

  - name: a volume that the store or something else fills, and not one with room
    interval: 1m
    input_series:
      - {series: 'turboroom_controller_store_size_bytes{job="turboroom-controller", namespace="grown"}', values: 9663676416x20}
      - {series: 'turboroom_controller_store_free_bytes{job="turboroom-controller", namespace="grown"}', values: 1073741824x20}
      - {series: 'turboroom_controller_store_size_bytes{job="turboroom-controller", namespace="shared"}', values: 1048576x20}
      - {series: 'turboroom_controller_store_free_bytes{job="turboroom-controller", namespace="shared"}', values: 52428800x20}
      - {series: 'turboroom_controller_store_size_bytes{job="turboroom-controller", namespace="roomy"}', values: 8589934592x20}
      - {series: 'turboroom_controller_store_free_bytes{job="turboroom-controller", namespace="roomy"}', values: 2147483648x20}
      - {series: 'turboroom_controller_store_size_bytes{job="turboroom-controller", namespace="small"}', values: 1048576x20}
      - {series: 'turboroom_controller_store_free_bytes{job="turboroom-controller", namespace="small"}', values: 209715200x20}
    alert_rule_test:
      - {alertname: TurboroomControllerVolumeNearlyFull, eval_time: 14m}
      - alertname: TurboroomControllerVolumeNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {namespace: grown, severity: warning}
            exp_annotations:
              summary: The controller's volume has only 1GiB free.
              description: Recording stops when it is full. Enlarge the volume, or shorten the retention.
          - exp_labels: {namespace: shared, severity: warning}
            exp_annotations:
              summary: The controller's volume has only 50MiB free.
              description: Recording stops when it is full. Enlarge the volume, or shorten the retention.

  - name: an object that stays unready through a restart and a new reason, and not a young one
    interval: 1m
    input_series:
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="broken", type="Ready", status="False", reason="One", pod="old"}', values: 1x15 stale}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="broken", type="Ready", status="Unknown", reason="Another", pod="new"}', values: _x18 1x20 stale}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="young", type="Ready", status="False", reason="TooLittleHistory"}', values: 1x50}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="mended", type="Ready", status="False", reason="One"}', values: 1x10 stale}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="fine", type="Ready", status="True", reason="Fine"}', values: 1x50}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="fine", type="Limited", status="False", reason="Fine"}', values: 1x50}
    alert_rule_test:
      - {alertname: TurboroomBufferNotReady, eval_time: 29m}
      - alertname: TurboroomBufferNotReady
        eval_time: 31m
        exp_alerts:
          - exp_labels: {object_namespace: ci, object_name: broken, severity: warning}
            exp_annotations:
              summary: The BufferAutoscaler ci/broken is not ready.
              description: Its condition Ready gives the cause.
      - {alertname: TurboroomBufferNotReady, eval_time: 45m}

  - name: planning that fails for hours, and not for lack of history
    interval: 1m
    input_series:
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="failing", type="Planned", status="False", reason="One"}', values: 1x200}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="young", type="Planned", status="False", reason="TooLittleHistory"}', values: 1x200}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="mended", type="Planned", status="False", reason="One"}', values: 1x120 stale}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="fine", type="Planned", status="True", reason="Fine"}', values: 1x200}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="fine", type="Limited", status="False", reason="Fine"}', values: 1x200}
    alert_rule_test:
      - {alertname: TurboroomBufferNotPlanned, eval_time: 179m}
      - alertname: TurboroomBufferNotPlanned
        eval_time: 181m
        exp_alerts:
          - exp_labels: {object_namespace: ci, object_name: failing, severity: warning}
            exp_annotations:
              summary: Planning fails for the BufferAutoscaler ci/failing.
              description: Its last policy goes on, if it has one. Its condition Planned gives the cause.

  - name: targets that are missed, and not ones that cannot be judged
    interval: 1m
    input_series:
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="slow", type="TargetsMet", status="False", reason="One"}', values: 1x70}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="idle", type="TargetsMet", status="Unknown", reason="One"}', values: 1x70}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="fine", type="TargetsMet", status="True", reason="Fine"}', values: 1x70}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="fine", type="Limited", status="False", reason="Fine"}', values: 1x70}
    alert_rule_test:
      - {alertname: TurboroomBufferMissesTargets, eval_time: 59m}
      - alertname: TurboroomBufferMissesTargets
        eval_time: 61m
        exp_alerts:
          - exp_labels: {object_namespace: ci, object_name: slow, severity: warning}
            exp_annotations:
              summary: The pods of the BufferAutoscaler ci/slow start too slowly.
              description: Check its mode, its maximum, and its conditions Limited and Trusted.

  - name: a buffer that a quota and then a lack of nodes hold down, and not one at its own maximum
    interval: 1m
    input_series:
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="shrunk", type="Limited", status="True", reason="LimitedByQuota"}', values: 1x6 stale}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="shrunk", type="Limited", status="True", reason="PodsPending"}', values: _x7 1x13}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="capped", type="Limited", status="True", reason="MaxReached"}', values: 1x20}
      - {series: 'turboroom_controller_condition{job="turboroom-controller", object_namespace="ci", object_name="brief", type="Limited", status="True", reason="LimitedByQuota"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: TurboroomBufferShrunk, eval_time: 14m}
      - alertname: TurboroomBufferShrunk
        eval_time: 16m
        exp_alerts:
          - exp_labels: {object_namespace: ci, object_name: shrunk, severity: warning}
            exp_annotations:
              summary: The buffer of the BufferAutoscaler ci/shrunk is smaller than it was set to.
              description: Its pods are refused, as by a quota, or find no node. Its condition Limited gives the cause.
