apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      # With a service account's token, the agent might read the Secret or edit the policy through the API.
      automountServiceAccountToken: false
      # The agent has the usual 30 s. The sidecar is stopped after it, and needs --shutdown-delay and a moment more.
      terminationGracePeriodSeconds: 40
      securityContext:
        fsGroup: 65532
      initContainers:
        - name: askfirst
          image: askfirst:0.1.0
          # This makes it a sidecar: it starts before the agent, and stops after it.
          restartPolicy: Always
          args:
            - serve
            - --policy=/etc/askfirst/policy/askfirst.toml
            # The kubelet cannot reach the pod's loopback, where the other two listeners stay.
            - --ops-listen=$(POD_IP):7412
            - --shutdown-delay=2s
            # The volume ends with the pod, so the log that lasts is the one on standard output.
            - --audit-stdout
            - --audit-files=2
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            - name: ASKFIRST_REVIEW_TOKEN
              valueFrom:
                secretKeyRef: { name: askfirst, key: review-token }
          ports:
            - { name: askfirst-ops, containerPort: 7412 }
          # Holds the agent back until the very listener that it uses answers.
          startupProbe:
            exec:
              command: [/usr/local/bin/askfirst, health]
            periodSeconds: 1
            timeoutSeconds: 4
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: 7412 }
            timeoutSeconds: 3
          readinessProbe:
            httpGet: { path: /readyz, port: 7412 }
            timeoutSeconds: 3
          # See docs/performance.md. There is no CPU limit, since the agent would wait out each throttled check.
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            # A subPath would never see an edit.
            - { name: askfirst-policy, mountPath: /etc/askfirst/policy, readOnly: true }
            - { name: askfirst-state, mountPath: /var/lib/askfirst }
      volumes:
        - name: askfirst-policy
          configMap: { name: askfirst-policy }
        - name: askfirst-state
          emptyDir: { sizeLimit: 2Gi }
