# A server with a few hot threads and many others, as vLLM has. The annotation lets the container
# run on its high-priority cores and on the shared CPUs near them; it then sorts its own threads.
apiVersion: v1
kind: Pod
metadata:
  name: fast
  annotations:
    pct.turboroom.dev/with-shared: main
spec:
  containers:
    - name: main
      image: busybox:1.37
      command:
        - sh
        - -c
        - |
          # Start everything on the shared CPUs. In place of sleep, run your server.
          taskset -c "${TURBOROOM_SHARED_CPUS:-$TURBOROOM_CPUS}" sleep 86400 &
          hot=$!  # A process or thread id. For vLLM, those of: pgrep -f 'VLLM::(EngineCore|Worker)'
          # Bind again and again: Linux may reset affinities when the container's cpuset changes.
          while sleep 1; do
            for task in /proc/[0-9]*/task/*; do
              cpus=${TURBOROOM_SHARED_CPUS:-$TURBOROOM_CPUS}
              [ "${task##*/}" = "$hot" ] && cpus=$TURBOROOM_CPUS
              taskset -pc "$cpus" "${task##*/}" >/dev/null 2>&1
            done
          done
      resources:
        requests: {cpu: "2"}
        limits: {pct.turboroom.dev/hp: 1}  # Add nvidia.com/gpu here.
