apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  template:
    spec:
      # The agent has the usual 30 s. The proxy then has 20 s to end its calls, and the daemon stops last.
      terminationGracePeriodSeconds: 60
      initContainers:
        # Named here to keep it first, so that it is still there when the proxy withdraws its requests.
        - name: askfirst
        - name: crm-proxy
          image: askfirst:0.1.0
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
      containers:
        - name: agent
          env:
            # Give this to the agent's MCP client, in place of the server's own address.
            - { name: CRM_MCP_URL, value: "http://127.0.0.1:7413/mcp" }
