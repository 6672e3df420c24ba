# It adds a container and volumes, and sets nothing else on the pod.
apiVersion: v1
kind: Pod
metadata:
  name: any
spec:
  initContainers: &containers
    - name: askfirst
      image: askfirst:0.2.0
      # This makes it a sidecar: it starts before the agent, and stops after it.
      restartPolicy: Always
      args:
        - serve
        - --policy=/etc/askfirst/policy/askfirst.toml
        # The kubelet cannot reach the pod's loopback, where the other two listeners stay.
        - --ops-listen=$(POD_IP):7412
      # A patch can change one variable, but would replace all of `args`.
      env:
        - name: POD_IP
          valueFrom:
            fieldRef: { fieldPath: status.podIP }
        - name: ASKFIRST_REVIEW_TOKEN
          valueFrom:
            secretKeyRef: { name: askfirst, key: review-token }
        # SIGTERM comes once the agent has ended, and little may be left of the pod's grace period.
        - { name: ASKFIRST_SHUTDOWN_DELAY, value: 0s }
        # The volume ends with the pod, so the log that lasts is the one on standard output.
        - { name: ASKFIRST_AUDIT_STDOUT, value: "true" }
        - { name: ASKFIRST_AUDIT_FILES, value: "2" }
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
        limits: { memory: 256Mi }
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
  volumes: &volumes
    - name: askfirst-policy
      configMap: { name: askfirst-policy }
    - name: askfirst-state
      emptyDir: { sizeLimit: 2Gi }
  # The same, where the other kinds keep their pod. `prune` removes the places that a kind does not have.
  template: { spec: { initContainers: *containers, volumes: *volumes } }
  jobTemplate: { spec: { template: { spec: { initContainers: *containers, volumes: *volumes } } } }
