# The defaults of the 0.1.0 chart, which `helm upgrade --reuse-values` puts in place of the current ones.
image:
  repository: askfirst
  # The chart's appVersion, if empty.
  tag: ""
  pullSecrets: []

replicas: 1

publicUrl: ""
# "[::]" in an IPv6 cluster.
listenHost: 0.0.0.0
shutdownDelaySeconds: 5

policy:
  # Has the key askfirst.toml.
  configMap: askfirst-policy
  # If given, the chart makes that ConfigMap from it.
  text: ""

database:
  # Has the key url. It is also mounted at /etc/askfirst/database, for the certificates that the URL names.
  secret: askfirst-database
  namespace: default
  connections: 4

# Has the key review-token, which is the token of the reviewer `owner`.
tokenSecret: askfirst
# Its keys become variables, for the policy's channels.
channelSecret: ""
env: []

tls:
  # Has the keys tls.crt and tls.key.
  secret: ""
  # Has the key ca.crt. Reviewers must then show a certificate.
  clientCaSecret: ""

ingress:
  enabled: false
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # NetworkPolicy peers. An empty list admits nobody.
  reviewersFrom: []
  metricsFrom: []
  # NetworkPolicy egress rules. With any, all else but DNS is refused.
  egress: []

resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 1Gi

podAnnotations: {}
nodeSelector: {}
tolerations: []
