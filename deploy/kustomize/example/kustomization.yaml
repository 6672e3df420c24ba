# An agent with a sidecar that keeps its own state. docs/deployment.md says how to make its Secret.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - agent.yaml
components:
  - ../sidecar
configMapGenerator:
  - name: askfirst-policy
    files: [askfirst.toml]
    options:
      # With a suffix, an edit would replace the pods, and their state, instead of reloading.
      disableNameSuffixHash: true
# Name your own images here.
images:
  - { name: askfirst, newName: askfirst, newTag: 0.2.0 }
  - { name: agent, newName: agent, newTag: "1" }
