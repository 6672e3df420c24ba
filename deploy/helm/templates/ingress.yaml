{{- if .Values.ingress.enabled }}
{{- if not (hasPrefix "https://" .Values.publicUrl) }}
{{- fail "an Ingress needs a publicUrl that starts with https://, since reviewers send their tokens to it" }}
{{- end }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.reviewersFrom) }}
{{- fail "the NetworkPolicy would keep the Ingress out; name its controller in networkPolicy.reviewersFrom" }}
{{- end }}
{{- $host := (urlParse .Values.publicUrl).hostname }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "askfirst.name" . }}
  labels: {{- include "askfirst.labels" . | nindent 4 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote $host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "askfirst.name" . }}
                port: { name: review }
{{- end }}
