# One high-priority core, with all of its threads, for this container alone.
apiVersion: v1
kind: Pod
metadata:
  name: fast
spec:
  containers:
    - name: main
      image: busybox:1.37
      command: [sh, -c, 'echo "CPUs: $TURBOROOM_CPUS"; exec sleep 86400']
      resources:
        # The scheduler does not know that a device is CPUs, so request them too: 2 for each core.
        requests: {cpu: "2"}
        limits: {pct.turboroom.dev/hp: 1}
