# Not a hook: it needs the ConfigMap, and `helm --wait` waits for pods that need the tables.
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so other values make another one.
  name: {{ include "trimtab.name" . }}-migrate-{{ list .Values .Chart.Version .Chart.AppVersion | toJson | sha256sum | trunc 8 }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
spec:
  backoffLimit: 6
  template:
    metadata:
      labels:
        {{- include "trimtab.labels" . | nindent 8 }}
        app.kubernetes.io/component: migration
    spec:
      {{- include "trimtab.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          {{- include "trimtab.container" . | nindent 10 }}
          args: [db, upgrade, --config, /etc/trimtab]
