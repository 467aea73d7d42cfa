{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "trimtab.name" . }}
  labels:
    {{- include "trimtab.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # The alerts in deploy/monitoring look for a job whose name starts with trimtab.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "trimtab.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
