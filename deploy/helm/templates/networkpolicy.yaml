{{- $rules := .Values.networkPolicy }}
{{- if $rules.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "askfirst.name" . }}
  labels: {{- include "askfirst.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "askfirst.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $rules.egress }}, Egress{{ end }}]
  {{- /* A rule with an empty `from` would admit everyone, so an empty list makes no rule. */}}
  {{- if or $rules.reviewersFrom $rules.metricsFrom }}
  ingress:
    {{- with $rules.reviewersFrom }}
    - ports: [{ port: 7411 }]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with $rules.metricsFrom }}
    - ports: [{ port: 7412 }]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- end }}
  {{- with $rules.egress }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
