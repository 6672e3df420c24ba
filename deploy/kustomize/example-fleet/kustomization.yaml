# Three agents that share their state, and whose requests are answered in the inbox of deploy/helm.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../example
components:
  - ../fleet
replicas:
  - { name: agent, count: 3 }
