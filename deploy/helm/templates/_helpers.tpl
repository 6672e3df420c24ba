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
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- /* Takes two maps. Unlike `merge`, it replaces a key's whole value, and also with 0 or false. */}}
{{- define "askfirst.overlay" -}}
{{- $result := first . }}
{{- range $key, $value := last . }}
{{- $_ := set $result $key $value }}
{{- end }}
{{- toYaml $result }}
{{- end }}

{{- /* A ConfigMap's key cannot hold a slash. */}}
{{- define "askfirst.policyKey" -}}
{{ replace "/" "__" . }}
{{- end }}

{{- /* Empty if no file is in a folder, so that a new file needs no new pods. */}}
{{- define "askfirst.policyItems" -}}
{{- $paths := keys (.Values.policy.files | default dict) | sortAlpha }}
{{- if .Values.policy.items }}
{{- toYaml .Values.policy.items }}
{{- else if contains "/" (join "" $paths) }}
{{- $items := list }}
{{- range prepend $paths "askfirst.toml" }}
{{- $items = append $items (dict "key" (include "askfirst.policyKey" .) "path" .) }}
{{- end }}
{{- toYaml $items }}
{{- end }}
{{- end }}

{{- /* `helm upgrade --reuse-values` leaves out the values that 0.1.0 did not have, hence the parentheses. */}}
{{- define "askfirst.serviceAccount" -}}
{{ (.Values.serviceAccount).name | default ((.Values.serviceAccount).create | empty | ternary "" (include "askfirst.name" .)) }}
{{- end }}
