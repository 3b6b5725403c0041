{{- $controller := include "turboroom.controller" . | fromYaml }}
{{- if $controller.enabled }}
{{- $name := printf "%s-controller" .Release.Name }}
{{- $labels := include "turboroom.labels" (list $ "controller") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods, nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [turboroom.dev], resources: [bufferautoscalers], verbs: [list, watch]}
  - {apiGroups: [turboroom.dev], resources: [bufferautoscalers/status], verbs: [patch]}
  # To see what else drives a buffer.
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list]}
  # To read what a buffer's pods request, and why they are refused.
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get]}
  - {apiGroups: [""], resources: [podtemplates], verbs: [get]}
  # For Karpenter's settings, and the times at which it ordered nodes.
  - {apiGroups: [karpenter.sh], resources: [nodepools, nodeclaims], verbs: [list, watch]}
  # A CapacityBuffer has no scale subresource.
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [deployments/scale, statefulsets/scale, replicasets/scale], verbs: [get, patch]}
  - {apiGroups: [extensions.agents.x-k8s.io], resources: [sandboxwarmpools/scale], verbs: [get, patch]}
  {{- range $controller.extraScalables }}
  - {apiGroups: [{{ quote .group }}], resources: [{{ .resource }}/scale], verbs: [get, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $controller.leaseNamespace }}
  labels: {{- $labels | nindent 4 }}
rules:
  # RBAC cannot hold a create to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [turboroom-controller], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $controller.leaseNamespace }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
# Kubernetes passes the rights of `view` on to `edit`, and those of `edit` to `admin`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels: {{- $labels | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [turboroom.dev], resources: [bufferautoscalers, bufferautoscalers/status], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels: {{- $labels | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [turboroom.dev], resources: [bufferautoscalers], verbs: [create, update, patch, delete, deletecollection]}
{{- end }}
