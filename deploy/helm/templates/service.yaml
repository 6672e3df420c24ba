apiVersion: v1
kind: Service
metadata:
  name: {{ include "askfirst.name" . }}
  labels: {{- include "askfirst.labels" . | nindent 4 }}
  {{- with .Values.serviceAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector: {{- include "askfirst.selector" . | nindent 4 }}
  ports:
    - name: review
      port: 7411
      targetPort: review
      appProtocol: {{ if .Values.tls.secret }}https{{ else }}http{{ end }}
    - name: ops
      port: 7412
      targetPort: ops
      appProtocol: http
