apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "trimtab.name" . }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
data:
  trimtab.conf: |
    {{- include "trimtab.conf" . | trim | nindent 4 }}
