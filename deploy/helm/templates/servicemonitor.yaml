{{- $monitor := .Values.serviceMonitor | default dict }}
{{- if $monitor.enabled }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.metricsFrom) }}
{{- fail "the NetworkPolicy would keep Prometheus out; name it in networkPolicy.metricsFrom" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "askfirst.name" . }}
  labels: {{- include "askfirst.overlay" (list (include "askfirst.labels" . | fromYaml) $monitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "askfirst.selector" . | nindent 6 }}
  endpoints:
    - port: ops
      path: /metrics
      {{- with $monitor.interval }}
      interval: {{ quote . }}
      {{- end }}
      {{- /* The job that deploy/alerts.yaml names. */}}
      relabelings:
        - { action: replace, targetLabel: job, replacement: askfirst }
{{- else if or $monitor.labels $monitor.interval }}
{{- fail "serviceMonitor.labels and serviceMonitor.interval need serviceMonitor.enabled" }}
{{- end }}
