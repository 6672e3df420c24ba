# An agent that reaches a remote MCP server only through the gate. It also needs the Secret `crm`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../example
patches:
  - path: agent.yaml
  - path: proxy.yaml
    target:
      group: apps|batch|
      kind: Pod|Deployment|StatefulSet|DaemonSet|ReplicaSet|ReplicationController|Job|CronJob
      labelSelector: askfirst=sidecar
transformers:
  - ../sidecar/prune
configMapGenerator:
  - name: askfirst-policy
    behavior: replace
    files: [askfirst.toml]
    options:
      disableNameSuffixHash: true
# The proxy's image. Name the same one as in ../example.
images:
  - { name: askfirst, newName: askfirst, newTag: 0.2.0 }
