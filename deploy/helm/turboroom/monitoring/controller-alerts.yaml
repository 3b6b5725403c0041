# Prometheus rules for the controller. The chart puts its own job in the place of turboroom-controller.
groups:
  - name: turboroom-controller
    rules:
      # It starts from `up`, so that a controller that keeps crashing does not reset the wait.
      # It also fires while a controller outside this job holds the Lease.
      - alert: TurboroomControllerStalled
        expr: >-
          max by (namespace) (up{job="turboroom-controller"}) unless on (namespace)
          time() - max_over_time(turboroom_controller_last_pass_timestamp_seconds{job="turboroom-controller"}[5m]) < 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The controller is down, or does not evaluate its BufferAutoscalers.
          description: Buffers keep their last sizes. Read its log, and see who holds the Lease turboroom-controller.

      # Without a running pod there is no `up`.
      - alert: TurboroomControllerAbsent
        expr: absent(up{job="turboroom-controller"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus finds no controller.
          description: Check that its pod runs, that its claim is bound, and that Prometheus selects the PodMonitor.

      - alert: TurboroomControllerNotRecording
        expr: max by (namespace) (turboroom_controller_recording{job="turboroom-controller"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The controller does not record pods.
          description: The history has a gap, and policies cannot follow the load. Read its log.

      # The floor is for a volume that something else fills.
      - alert: TurboroomControllerVolumeNearlyFull
        expr: >-
          min by (namespace) (turboroom_controller_store_free_bytes{job="turboroom-controller"}) <
          clamp_min(max by (namespace) (turboroom_controller_store_size_bytes{job="turboroom-controller"}) / 5, 100 * 2^20)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The controller's volume has only {{ $value | humanize1024 }}B free.
          description: Recording stops when it is full. Enlarge the volume, or shorten the retention.

      # The rest look back 5 minutes and drop the reason, so that neither a restart nor a new reason
      # resets the wait. They fire in either mode. TooLittleHistory is normal in the first week.
      - alert: TurboroomBufferNotReady
        expr: >-
          max by (namespace, object_namespace, object_name) (max_over_time(turboroom_controller_condition{job="turboroom-controller",
          type="Ready", status!="True", reason!="TooLittleHistory"}[5m])) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The BufferAutoscaler {{ $labels.object_namespace }}/{{ $labels.object_name }} is not ready.
          description: Its condition Ready gives the cause.

      - alert: TurboroomBufferNotPlanned
        expr: >-
          max by (namespace, object_namespace, object_name) (max_over_time(turboroom_controller_condition{job="turboroom-controller",
          type="Planned", status="False", reason!="TooLittleHistory"}[5m])) == 1
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Planning fails for the BufferAutoscaler {{ $labels.object_namespace }}/{{ $labels.object_name }}.
          description: Its last policy goes on, if it has one. Its condition Planned gives the cause.

      - alert: TurboroomBufferMissesTargets
        expr: >-
          max by (namespace, object_namespace, object_name) (max_over_time(turboroom_controller_condition{job="turboroom-controller",
          type="TargetsMet", status="False"}[5m])) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The pods of the BufferAutoscaler {{ $labels.object_namespace }}/{{ $labels.object_name }} start too slowly.
          description: Check its mode, its maximum, and its conditions Limited and Trusted.

      - alert: TurboroomBufferShrunk
        expr: >-
          max by (namespace, object_namespace, object_name) (max_over_time(turboroom_controller_condition{job="turboroom-controller",
          type="Limited", status="True", reason!="MaxReached"}[5m])) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The buffer of the BufferAutoscaler {{ $labels.object_namespace }}/{{ $labels.object_name }} is smaller than it was set to.
          description: Its pods are refused, as by a quota, or find no node. Its condition Limited gives the cause.
