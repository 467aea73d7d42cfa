apiVersion: v1
kind: Service
metadata:
  name: {{ include "trimtab.name" . }}
  labels: {{- include "trimtab.selector" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "trimtab.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ int .Values.service.port }}
      targetPort: http
