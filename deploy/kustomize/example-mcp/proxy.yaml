apiVersion: v1
kind: Pod
metadata:
  name: any
spec:
  initContainers: &containers
    # Named here to keep it first, so that it is still there when the proxy withdraws its requests.
    - name: askfirst
    # For another server, add a container with another port.
    - name: crm-proxy
      image: askfirst:0.2.0
      restartPolicy: Always
      args:
        - mcp
        - --server=crm
        - --url=https://crm.example.com/mcp
        - --listen=127.0.0.1:7413
        # Without this, the agent could take the name of one that has more freedom.
        - --agent=support
      env:
        # No other container has it.
        - name: ASKFIRST_MCP_TOKEN
          valueFrom:
            secretKeyRef: { name: crm, key: token }
      # The probes test the proxy's listener, and not the remote server.
      startupProbe:
        exec:
          command: [/usr/local/bin/askfirst, health, --addr=127.0.0.1:7413]
        periodSeconds: 1
        timeoutSeconds: 4
        failureThreshold: 60
      livenessProbe:
        exec:
          command: [/usr/local/bin/askfirst, health, --addr=127.0.0.1:7413]
        timeoutSeconds: 4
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
  # The same, where the other kinds keep their pod. `prune` removes the places that a kind does not have.
  template: { spec: { initContainers: *containers } }
  jobTemplate: { spec: { template: { spec: { initContainers: *containers } } } }
