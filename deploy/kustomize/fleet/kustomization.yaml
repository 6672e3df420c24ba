# List it after the sidecar. It moves the state to PostgreSQL, and needs the Secret `askfirst-database`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: fleet.yaml
    target:
      group: apps|batch|
      kind: Pod|Deployment|StatefulSet|DaemonSet|ReplicaSet|ReplicationController|Job|CronJob
      labelSelector: askfirst=sidecar
transformers:
  - ../sidecar/prune
