{{- $budget := .Values.podDisruptionBudget | default dict }}
{{- $bounds := include "askfirst.overlay" (list dict (pick $budget "minAvailable" "maxUnavailable")) | fromYaml }}
{{- if $budget.enabled }}
{{- if gt (len $bounds) 1 }}
{{- fail "podDisruptionBudget takes minAvailable or maxUnavailable, not both" }}
{{- end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "askfirst.name" . }}
  labels: {{- include "askfirst.labels" . | nindent 4 }}
spec:
  {{- $bounds | default (dict "maxUnavailable" 1) | toYaml | nindent 2 }}
  {{- /* No pod is ready while the database is down, and that must not hold up a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "askfirst.selector" . | nindent 6 }}
{{- else if $bounds }}
{{- fail "a bound in podDisruptionBudget needs podDisruptionBudget.enabled" }}
{{- end }}
