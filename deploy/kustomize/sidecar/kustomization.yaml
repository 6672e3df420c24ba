# Adds askfirst to each workload with the label below. It needs the ConfigMap `askfirst-policy` and the Secret `askfirst`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: reserved/names.yaml
    target: &labelled
      group: apps|batch|
      kind: Pod|Deployment|StatefulSet|DaemonSet|ReplicaSet|ReplicationController|Job|CronJob
      labelSelector: askfirst=sidecar
  - path: reserved/check.yaml
    target: *labelled
  - path: sidecar.yaml
    target: *labelled
transformers:
  - prune
