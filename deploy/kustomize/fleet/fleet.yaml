apiVersion: v1
kind: Pod
metadata:
  name: any
spec:
  initContainers: &containers
    - name: askfirst
      env:
        - name: ASKFIRST_DATABASE
          valueFrom:
            secretKeyRef: { name: askfirst-database, key: url }
        # The central inbox serves reviewers and channels, so this pod holds none of their secrets.
        - { name: ASKFIRST_REVIEW_LISTEN, value: "off" }
        - { name: ASKFIRST_NO_CHANNELS, value: "true" }
        - { name: ASKFIRST_REVIEW_TOKEN, $patch: delete }
      volumeMounts:
        # For the certificates that the URL names.
        - { name: askfirst-database, mountPath: /etc/askfirst/database, readOnly: true }
  volumes: &volumes
    - name: askfirst-database
      # Readable whatever the pod's fsGroup is. No other container mounts it.
      secret: { secretName: askfirst-database, defaultMode: 0444 }
  # The same, where the other kinds keep their pod. `prune` removes the places that a kind does not have.
  template: { spec: { initContainers: *containers, volumes: *volumes } }
  jobTemplate: { spec: { template: { spec: { initContainers: *containers, volumes: *volumes } } } }
