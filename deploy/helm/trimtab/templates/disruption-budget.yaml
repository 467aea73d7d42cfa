{{- if gt (int .Values.replicas) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "trimtab.name" . }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "trimtab.selector" . | nindent 6 }}
{{- end }}
