{{- if and (gt (int .Values.replicas) 1) (not (dig "coordination" "backend_url" "" .Values.config)) }}
{{- fail "Several replicas need etcd. Set config.coordination.backend_url, such as etcd3+http://etcd:2379." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "trimtab.name" . }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  # All instances must have the same release and the same options.
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "trimtab.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "trimtab.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "trimtab.conf" . | sha256sum | quote }}
    spec:
      {{- include "trimtab.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 90
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "trimtab.selector" . | nindent 14 }}
      containers:
        - name: trimtab
          {{- include "trimtab.container" . | nindent 10 }}
          args: [serve, --config, /etc/trimtab]
          ports:
            - name: http
              containerPort: {{ int .Values.config.api.port }}
          startupProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          # It does not ask the database, since a restart would not bring that back.
          livenessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthcheck, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
