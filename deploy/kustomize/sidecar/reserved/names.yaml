# Moves the entries with our names to the front, or adds empty ones, so that check.yaml finds them.
apiVersion: v1
kind: Pod
metadata:
  name: any
spec:
  initContainers: &containers
    - name: askfirst
  volumes: &volumes
    - name: askfirst-policy
    - name: askfirst-state
  template: { spec: { initContainers: *containers, volumes: *volumes } }
  jobTemplate: { spec: { template: { spec: { initContainers: *containers, volumes: *volumes } } } }
