# A GPU, and a high-priority core on the same NUMA node. The GPU's driver must publish
# resource.kubernetes.io/numaNode too; `kubectl get resourceslices -o yaml` shows whether it does.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: gpu-and-hp-core
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly: {deviceClassName: gpu.nvidia.com, count: 1}
        - name: cores
          exactly: {deviceClassName: hp.pct.turboroom.dev, count: 1}
      constraints:
        - requests: [gpu, cores]
          matchAttribute: resource.kubernetes.io/numaNode
---
apiVersion: v1
kind: Pod
metadata:
  name: beside-gpu
spec:
  resourceClaims:
    - {name: rank, resourceClaimTemplateName: gpu-and-hp-core}
  containers:
    - name: main
      image: busybox:1.37
      command: [sh, -c, 'echo "CPUs: $TURBOROOM_CPUS"; exec sleep 86400']
      resources:
        # The scheduler does not know that a device is CPUs, so request them too: 2 for each core.
        requests: {cpu: "2"}
        claims: [{name: rank}]
