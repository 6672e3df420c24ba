{{- define "askfirst.name" -}}
{{ .Values.fullnameOverride | default (print .Release.Name "-inbox") }}
{{- end }}

{{- define "askfirst.args" -}}
- serve
- --policy=/etc/askfirst/policy/askfirst.toml
- --review-listen={{ .Values.listenHost }}:7411
- --ops-listen={{ .Values.listenHost }}:7412
- {{ print "--namespace=" .Values.database.namespace | quote }}
- --database-connections={{ .Values.database.connections }}
- --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
- --audit-stdout
- --audit-files=2
{{- with .Values.publicUrl }}
- {{ print "--public-url=" . | quote }}
{{- end }}
{{- if .Values.tls.secret }}
- --review-tls-cert=/etc/askfirst/tls/tls.crt
- --review-tls-key=/etc/askfirst/tls/tls.key
{{- end }}
{{- if .Values.tls.clientCaSecret }}
- --review-tls-client-ca=/etc/askfirst/client-ca/ca.crt
{{- end }}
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

{{- /* Takes two maps. Unlike `merge`, it replaces a key's whole value, also with 0 or false, and null removes the key. */}}
{{- define "askfirst.overlay" -}}
{{- $result := first . }}
{{- range $key, $value := last . }}
{{- if kindIs "invalid" $value }}
{{- $_ := unset $result $key }}
{{- else }}
{{- $_ := set $result $key $value }}
{{- end }}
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
