apiVersion: builtin
kind: PatchTransformer
metadata:
  name: pods
target:
  group: apps|batch|
  kind: Pod
  labelSelector: askfirst=sidecar
patch: |
  apiVersion: v1
  kind: Any
  metadata: { name: any }
  spec: { template: null, jobTemplate: null }
---
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: templates
target:
  group: apps|batch|
  kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|ReplicationController|Job
  labelSelector: askfirst=sidecar
patch: |
  apiVersion: v1
  kind: Any
  metadata: { name: any }
  spec: { initContainers: null, volumes: null, jobTemplate: null }
---
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: cron-jobs
target:
  group: apps|batch|
  kind: CronJob
  labelSelector: askfirst=sidecar
patch: |
  apiVersion: v1
  kind: Any
  metadata: { name: any }
  spec: { initContainers: null, volumes: null, template: null }
