# Fails if a workload has settings of its own under one of our names, which sidecar.yaml would override in silence.
# Put those in your kustomization's `patches`, which come after the component.
- { op: test, path: /spec/initContainers/0, value: { name: askfirst } }
- { op: test, path: /spec/volumes/0, value: { name: askfirst-policy } }
- { op: test, path: /spec/volumes/1, value: { name: askfirst-state } }
- { op: test, path: /spec/template/spec/initContainers/0, value: { name: askfirst } }
- { op: test, path: /spec/template/spec/volumes/0, value: { name: askfirst-policy } }
- { op: test, path: /spec/template/spec/volumes/1, value: { name: askfirst-state } }
- { op: test, path: /spec/jobTemplate/spec/template/spec/initContainers/0, value: { name: askfirst } }
- { op: test, path: /spec/jobTemplate/spec/template/spec/volumes/0, value: { name: askfirst-policy } }
- { op: test, path: /spec/jobTemplate/spec/template/spec/volumes/1, value: { name: askfirst-state } }
