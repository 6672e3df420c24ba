apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - job.yaml
components:
  - ../../../deploy/kustomize/sidecar
configMapGenerator:
  - name: askfirst-policy
    literals: ['askfirst.toml=tools.deploy = "high"']
