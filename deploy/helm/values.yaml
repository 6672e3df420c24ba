# Secrets are named here, and never given. tests/deploy/everything.yaml is an example that sets nearly all values.
# The Service has ports for reviewers and metrics, and none for agents, which ask their own sidecars.
image:
  repository: askfirst
  # The chart's appVersion, if empty. Quote one of digits or use --set-string, since YAML would change 0123456 or 2.0.
  tag: ""
  # As in sha256:…. It decides, whatever the tag is.
  digest: ""
  pullPolicy: ""
  pullSecrets: []

# The name of the Deployment, the Service and the rest. RELEASE-inbox, if empty.
fullnameOverride: ""

# One is enough for most fleets: while it is down, the sidecars go on deciding, and requests wait in the database.
# Any replica serves any reviewer, so there is no need for sticky sessions.
replicas: 1

# Where people reach the inbox, as in https://askfirst.example.com.
publicUrl: ""
# "[::]" in an IPv6 cluster.
listenHost: 0.0.0.0
# The grace period is 15 s longer.
shutdownDelaySeconds: 5

policy:
  # Has the key askfirst.toml.
  configMap: askfirst-policy
  # If given, the chart makes that ConfigMap from it.
  text: ""
  # What that text includes, from a path such as teams/support.toml to its text, as in
  # --set-file 'policy.files.teams/support\.toml=teams/support.toml'. The ConfigMap's keys have __ in place of /.
  files: {}
  # For a ConfigMap of your own with files in folders: the key and the path of each file.
  items: []

database:
  # Has the key url. It is also mounted at /etc/askfirst/database, for the certificates that the URL names.
  secret: askfirst-database
  # The same as the sidecars' ASKFIRST_NAMESPACE.
  namespace: default
  connections: 4

# Has the key review-token, which is the token of the reviewer `owner`.
tokenSecret: askfirst
# Its keys become variables, for the policy's channels.
channelSecret: ""
# More variables, such as the daemon's other flags or OTEL_*.
env: []

# The provider and its groups are in the policy's [oidc].
sso:
  # Has the key client-secret.
  secret: ""
  # The policy's client_secret_env. OIDC_SECRET, if empty.
  variable: ""
# Has the key ca.crt, which is trusted beside the image's authorities.
extraCaSecret: ""

tls:
  # Has the keys tls.crt and tls.key. With it, tell your Ingress controller that the backend is HTTPS.
  secret: ""
  # Has the key ca.crt. Every client, an Ingress controller too, must then show a certificate.
  clientCaSecret: ""

# An Ingress for the host of publicUrl, which must be https. It must not buffer /events.
ingress:
  enabled: false
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # The NetworkPolicy peers that reach ports 7411 and 7412. An empty list admits nobody.
  reviewersFrom: []
  metricsFrom: []
  # NetworkPolicy egress rules. With any, all else but DNS is refused, so list the database, the channels, the
  # identity provider and the collector.
  egress: []

serviceMonitor:
  enabled: false
  labels: {}
  interval: ""

podDisruptionBudget:
  enabled: false
  # Set minAvailable or maxUnavailable. With neither, one pod may be down.

serviceAccount:
  create: false
  # If empty, the Deployment's name with `create`, and else the namespace's default account.
  name: ""
  annotations: {}
  # The inbox itself never calls the Kubernetes API.
  automountToken: false

resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 1Gi

commonLabels: {}
podLabels: {}
podAnnotations: {}
serviceAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
# Each key replaces the chart's own. The user, the group and fsGroup are 65532. Set them to null where the platform
# chooses them, as OpenShift does.
podSecurityContext: {}
securityContext: {}

extraInitContainers: []
# These share the inbox's loopback, where they can ask as any agent that has no token.
extraContainers: []
extraVolumes: []
# These are mounted in the inbox's container.
extraVolumeMounts: []
