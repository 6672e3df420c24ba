{{- if .Values.policy.text }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Values.policy.configMap | quote }}
  labels: {{- include "askfirst.labels" . | nindent 4 }}
data:
  askfirst.toml: {{ .Values.policy.text | toJson }}
{{- end }}
