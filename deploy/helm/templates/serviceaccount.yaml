{{- $account := .Values.serviceAccount | default dict }}
{{- if $account.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "askfirst.serviceAccount" . | quote }}
  labels: {{- include "askfirst.labels" . | nindent 4 }}
  {{- with $account.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- else if $account.annotations }}
{{- fail "serviceAccount.annotations needs serviceAccount.create" }}
{{- end }}
