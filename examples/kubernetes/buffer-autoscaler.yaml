# Balloon pods, and a BufferAutoscaler that recommends how many to keep.
# docs/guides/keep-it-sized.md says how to adapt them.
apiVersion: turboroom.dev/v1alpha1
kind: BufferAutoscaler
metadata:
  name: ci
spec:
  selector:
    matchLabels: {app: job}  # Your pods, in this namespace.
  activeRef: {apiVersion: apps/v1, kind: Deployment, name: balloons}
  maxActive: 50
  targets:
    - {percentile: 99, maxLatency: 30s}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: turboroom-balloon
value: -10
preemptionPolicy: Never
description: Placeholder pods, which any other pod may evict.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: balloons
spec:  # No replicas, so that applying this again does not undo the controller's size.
  selector:
    matchLabels: {app: balloons}
  template:
    metadata:
      labels: {app: balloons}
    spec:  # Give it your pods' requests, node selectors and tolerations.
      priorityClassName: turboroom-balloon
      terminationGracePeriodSeconds: 0
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65535
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pause
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
