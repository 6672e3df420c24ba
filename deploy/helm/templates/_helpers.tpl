{{- define "askfirst.name" -}}
{{ .Release.Name }}-inbox
{{- end }}

{{- define "askfirst.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "askfirst.labels" -}}
{{ include "askfirst.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
