apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: askfirst
          env:
            - name: ASKFIRST_DATABASE
              valueFrom:
                secretKeyRef: { name: askfirst-database, key: url }
            # The chart's `database.namespace` must be the same.
            - { name: ASKFIRST_NAMESPACE, value: default }
            # The central inbox serves reviewers and channels, so this pod holds none of their secrets.
            - { name: ASKFIRST_REVIEW_LISTEN, value: "off" }
            - { name: ASKFIRST_NO_CHANNELS, value: "true" }
            - { name: ASKFIRST_REVIEW_TOKEN, $patch: delete }
          volumeMounts:
            # For the certificates that the URL names.
            - { name: askfirst-database, mountPath: /etc/askfirst/database, readOnly: true }
      volumes:
        - name: askfirst-database
          secret: { secretName: askfirst-database, defaultMode: 0440 }
