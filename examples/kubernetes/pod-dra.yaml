# One high-priority core, with all of its threads, for this container alone.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: one-hp-core
spec:
  spec:
    devices:
      requests:
        - name: cores
          exactly: {deviceClassName: hp.pct.turboroom.dev, count: 1}
      constraints:  # Matters with a higher count.
        - matchAttribute: pct.turboroom.dev/numaNode
---
apiVersion: v1
kind: Pod
metadata:
  name: fast
spec:
  resourceClaims:
    - {name: hp, resourceClaimTemplateName: one-hp-core}
  containers:
    - name: main
      image: busybox:1.37
      command: [sh, -c, 'echo "CPUs: $TURBOROOM_CPUS"; exec sleep 86400']
      resources:
        # The scheduler does not know that a device is CPUs, so request them too: 2 for each core.
        requests: {cpu: "2"}
        claims: [{name: hp}]
