{{- $policy := .Values.policy }}
{{- if and $policy.files (not $policy.text) }}
{{- fail "policy.files needs policy.text, the askfirst.toml that includes them" }}
{{- end }}
{{- with $policy.items }}
{{- if $policy.text }}
{{- fail "policy.items is for a ConfigMap of your own; with policy.text, use policy.files" }}
{{- end }}
{{- $paths := list }}
{{- range . }}
{{- $paths = append $paths .path }}
{{- end }}
{{- if not (has "askfirst.toml" $paths) }}
{{- fail "only what policy.items lists is mounted, so it needs the path askfirst.toml" }}
{{- end }}
{{- end }}
{{- if $policy.text }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $policy.configMap | quote }}
  labels: {{- include "askfirst.labels" . | nindent 4 }}
data:
  askfirst.toml: {{ $policy.text | toJson }}
  {{- $taken := dict "askfirst.toml" "policy.text" }}
  {{- range $path, $text := $policy.files }}
  {{- $key := include "askfirst.policyKey" $path }}
  {{- if hasKey $taken $key }}
  {{- fail (printf "policy.files: %s and %s would both have the key %s" $path (get $taken $key) $key) }}
  {{- end }}
  {{- $_ := set $taken $key $path }}
  {{ quote $key }}: {{ toJson $text }}
  {{- end }}
{{- end }}
