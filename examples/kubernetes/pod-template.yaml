# The size of one buffer pod. Give it your pods' requests, node selectors and tolerations.
apiVersion: v1
kind: PodTemplate
metadata:
  name: web
template:
  spec:
    containers:
      - name: main
        image: busybox:1.37
        resources:
          requests: {cpu: 500m, memory: 1Gi}
