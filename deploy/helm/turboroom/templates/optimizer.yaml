{{- if .Values.optimizer.enabled }}
{{- $optimizer := .Values.optimizer }}
{{- $name := printf "%s-optimizer" .Release.Name }}
{{- $labels := include "turboroom.labels" (list $ "optimizer") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $optimizer.replicas }}
  {{- if .Values.hostNetwork }}
  strategy: {type: Recreate}  # The old pod has the node's ports.
  {{- end }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "turboroom.pod" (list $ $optimizer) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: optimizer
          args:
            - optimizer
            - serve
            - --listen=0.0.0.0:{{ $optimizer.port }}
            - --max-jobs={{ $optimizer.maxJobs }}
            - --http=0.0.0.0:{{ $optimizer.httpPort }}
            {{- $service := printf "%s.%s" $name .Release.Namespace }}
            {{- $names := list $name $service (printf "%s.svc" $service) (printf "%s.svc.cluster.local" $service) }}
            {{- range concat $names $optimizer.allowedHosts }}
            - {{ printf "--allowed-host=%s" . | quote }}
            {{- end }}
            {{- if .Values.pct.enabled }}
            - --pct-node={{ .Release.Name }}-pct:{{ .Values.pct.port }}
            {{- end }}
          {{- include "turboroom.container" (list $ $optimizer) | nindent 10 }}
          ports:
            - {name: grpc, containerPort: {{ $optimizer.port }}}
            - {name: http, containerPort: {{ $optimizer.httpPort }}}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 2Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: grpc, port: {{ $optimizer.port }}, appProtocol: grpc}
    - {name: http, port: {{ $optimizer.httpPort }}, appProtocol: http}
{{- end }}
