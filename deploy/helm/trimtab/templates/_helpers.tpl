{{- define "trimtab.name" -}}
{{- ternary .Release.Name (printf "%s-trimtab" .Release.Name) (contains "trimtab" .Release.Name) | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{- define "trimtab.labels" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The pods that serve, and not the pod of the migration job. */}}
{{- define "trimtab.selector" -}}
{{ include "trimtab.labels" . }}
app.kubernetes.io/component: service
{{- end }}

{{/* Numbers go through toJson, since Helm would write 2592000 as 2.592e+06. */}}
{{- define "trimtab.conf" -}}
{{- range $section, $options := .Values.config }}
[{{ $section }}]
{{- range $name, $value := $options }}
{{- if or (regexMatch "(^|_)(password|secret|secret_key|token|connection|transport_url)$" $name) (eq $section "redfish_passwords") }}
{{- fail (printf "config.%s.%s is a secret. Put it in the Secret %s, as OS_%s__%s." $section $name $.Values.secretName (upper $section) (upper $name)) }}
{{- end }}
{{- if kindIs "string" $value }}
{{ $name }} = {{ $value | trim | replace "\n" "\n  " }}
{{- else if kindIs "slice" $value }}
{{ $name }} = {{ join ", " $value }}
{{- else if not (kindIs "invalid" $value) }}
{{ $name }} = {{ toJson $value }}
{{- end }}
{{- end }}
{{ end }}
{{- end }}

{{/* What the pods of the service and of the migration job have in common. */}}
{{- define "trimtab.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
volumes:
  - name: config
    configMap:
      name: {{ include "trimtab.name" . }}
  - name: state
    emptyDir: {}
  - name: tmp
    emptyDir: {}
  {{- with .Values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "trimtab.container" -}}
image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
envFrom:
  - secretRef:
      name: {{ .Values.secretName | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources: {{ toJson .Values.resources }}
volumeMounts:
  - name: config
    mountPath: /etc/trimtab
    readOnly: true
  - name: state
    mountPath: /var/lib/trimtab
  - name: tmp
    mountPath: /tmp
  {{- with .Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
