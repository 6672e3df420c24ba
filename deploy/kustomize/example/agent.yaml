apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
  labels:
    askfirst: sidecar
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: agent }
  template:
    metadata:
      labels: { app.kubernetes.io/name: agent }
    spec:
      # With a service account's token, the agent might read the Secret or edit the policy through the API.
      automountServiceAccountToken: false
      # The agent has the usual 30 s, and the sidecars stop after it.
      terminationGracePeriodSeconds: 40
      containers:
        # It gets the sidecar's address, and none of its volumes or secrets.
        - name: agent
          image: agent
          env:
            - { name: ASKFIRST_ADDR, value: "127.0.0.1:7410" }
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
