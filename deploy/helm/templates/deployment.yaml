{{- if and .Values.tls.clientCaSecret (not .Values.tls.secret) }}
{{- fail "tls.clientCaSecret needs tls.secret" }}
{{- end }}
{{- $sso := .Values.sso | default dict }}
{{- $ssoVariable := $sso.variable | default "OIDC_SECRET" }}
{{- if $sso.secret }}
{{- if not .Values.publicUrl }}
{{- fail "sso.secret needs publicUrl, to which the provider sends people back" }}
{{- end }}
{{- $policy := append (values (.Values.policy.files | default dict)) .Values.policy.text | join "\n" }}
{{- if and .Values.policy.text (not (regexMatch (printf "[\"']%s[\"']" $ssoVariable) $policy)) }}
{{- fail (printf "sso.secret would not be used; the policy's [oidc] needs client_secret_env = %q" $ssoVariable) }}
{{- end }}
{{- else if $sso.variable }}
{{- fail "sso.variable needs sso.secret" }}
{{- end }}
{{- $args := include "askfirst.args" . | fromYamlArray }}
{{- range $variable := .Values.env }}
{{- $flag := $variable.name | replace "ASKFIRST_" "--" | replace "_" "-" | lower }}
{{- range $args }}
{{- if eq $flag (splitList "=" . | first) }}
{{- fail (printf "env: %s would be ignored, since the chart passes %s; use the chart's own value, if it has one" $variable.name .) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "askfirst.name" . }}
  labels: {{- include "askfirst.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "askfirst.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "askfirst.overlay" (list (include "askfirst.labels" . | fromYaml) .Values.podLabels) | nindent 8 }}
      {{- /* No checksum of the policy: an edit reloads, and keeps people signed in. */}}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- with include "askfirst.serviceAccount" . }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: {{ (.Values.serviceAccount).automountToken | default false }}
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 15 }}
      securityContext: {{- include "askfirst.overlay" (list (dict "fsGroup" 65532) .Values.podSecurityContext) | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - {{ kindIs "map" . | ternary . (dict "name" .) | toJson }}
        {{- end }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.extraInitContainers }}
      initContainers: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: askfirst
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args: {{- toYaml $args | nindent 12 }}
          env:
            - name: ASKFIRST_DATABASE
              valueFrom:
                secretKeyRef: { name: {{ quote .Values.database.secret }}, key: url }
            - name: ASKFIRST_REVIEW_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ quote .Values.tokenSecret }}, key: review-token }
            {{- with $sso.secret }}
            - name: {{ quote $ssoVariable }}
              valueFrom:
                secretKeyRef: { name: {{ quote . }}, key: client-secret }
            {{- end }}
            {{- if .Values.extraCaSecret }}
            - { name: SSL_CERT_DIR, value: "/etc/ssl/certs:/etc/askfirst/extra-ca" }
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.channelSecret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          ports:
            - { name: review, containerPort: 7411 }
            - { name: ops, containerPort: 7412 }
          startupProbe:
            httpGet: { path: /readyz, port: ops }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: ops }
            timeoutSeconds: 3
          readinessProbe:
            httpGet: { path: /readyz, port: ops }
            timeoutSeconds: 3
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- $identity := dict "runAsUser" 65532 "runAsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault") }}
            {{- include "askfirst.overlay" (list $identity .Values.securityContext) | nindent 12 }}
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: policy, mountPath: /etc/askfirst/policy, readOnly: true }
            - { name: database, mountPath: /etc/askfirst/database, readOnly: true }
            - { name: state, mountPath: /var/lib/askfirst }
            {{- if .Values.tls.secret }}
            - { name: tls, mountPath: /etc/askfirst/tls, readOnly: true }
            {{- end }}
            {{- if .Values.tls.clientCaSecret }}
            - { name: client-ca, mountPath: /etc/askfirst/client-ca, readOnly: true }
            {{- end }}
            {{- if .Values.extraCaSecret }}
            - { name: extra-ca, mountPath: /etc/askfirst/extra-ca, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- with .Values.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        - name: policy
          configMap:
            name: {{ quote .Values.policy.configMap }}
            {{- with include "askfirst.policyItems" . }}
            items: {{- nindent 14 . }}
            {{- end }}
        - name: database
          secret: { secretName: {{ quote .Values.database.secret }}, defaultMode: 0440 }
        - name: state
          emptyDir: { sizeLimit: 256Mi }
        {{- with .Values.tls.secret }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 0440 }
        {{- end }}
        {{- with .Values.tls.clientCaSecret }}
        - name: client-ca
          secret: { secretName: {{ quote . }}, defaultMode: 0440 }
        {{- end }}
        {{- with .Values.extraCaSecret }}
        - name: extra-ca
          secret:
            secretName: {{ quote . }}
            items: [{ key: ca.crt, path: ca.crt }]
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
