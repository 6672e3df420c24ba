# A patch cannot ask where a workload keeps its pod. So ours write to all three places, and this removes the wrong two.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - prune.yaml
