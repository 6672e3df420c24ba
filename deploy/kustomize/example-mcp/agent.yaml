apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  template:
    spec:
      containers:
        - name: agent
          env:
            # Give this to the agent's MCP client, in place of the server's own address.
            - { name: CRM_MCP_URL, value: "http://127.0.0.1:7413/mcp" }
