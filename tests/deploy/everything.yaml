# Nearly every value of the chart, away from its default.
image:
  repository: registry.example.com/askfirst
  tag: test
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
  pullSecrets: [registry]
replicas: 2
publicUrl: https://askfirst.example.com
listenHost: "[::]"
shutdownDelaySeconds: 1
policy:
  configMap: own-policy
  text: |
    include = ["people.toml", { path = "teams/support.toml", agents = ["support-*"] }, "rules/*/*.toml"]

    [channels.team]
    kind = "webhook"
    url = "http://127.0.0.1:9/unused"
    secret_env = "TEAM_SECRET"
  files:
    people.toml: |
      [oidc]
      issuer = "https://127.0.0.1:8443"
      client_id = "askfirst"
      client_secret_env = "INBOX_SECRET"
      groups = { admin = "platform" }
    teams/support.toml: |
      blocked_tools = ["export"]
    rules/prod/deploys.toml: |
      blocked_tools = ["deploy"]
sso: { secret: provider, variable: INBOX_SECRET }
extraCaSecret: company-ca
database: { secret: own-database, namespace: payments, connections: 2 }
tokenSecret: own-token
channelSecret: channels
env:
  - { name: ASKFIRST_APPROVAL_RETENTION, value: 90d }
tls: { secret: inbox-tls, clientCaSecret: reviewers-ca }
ingress:
  enabled: true
  className: public
  tlsSecret: public-tls
  annotations: { example.com/sticky: "true" }
networkPolicy:
  reviewersFrom:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: ingress }
  metricsFrom:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  egress:
    - to: [{ ipBlock: { cidr: 192.0.2.0/24 } }]
      ports: [{ port: 5432 }]
serviceMonitor: { enabled: true, labels: { release: prometheus }, interval: 15s }
podDisruptionBudget: { enabled: true, minAvailable: 50% }
serviceAccount: { create: true, name: inbox, annotations: { example.com/role: inbox }, automountToken: true }
resources:
  limits: { memory: 256Mi }
commonLabels: { team: payments, tier: all }
podLabels: { tier: web }
serviceAnnotations: { example.com/internal: "true" }
podAnnotations: { prometheus.io/port: "7412" }
nodeSelector: { kubernetes.io/os: linux }
tolerations:
  - { key: dedicated, operator: Exists }
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - { topologyKey: kubernetes.io/hostname, labelSelector: { matchLabels: { tier: web } } }
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: { matchLabels: { tier: web } }
priorityClassName: important
podSecurityContext: { fsGroup: 1000680001 }
securityContext: { runAsUser: 1000680000, runAsGroup: 0 }
extraInitContainers:
  - name: database-proxy
    image: registry.example.com/database-proxy
    restartPolicy: Always
    securityContext: &restricted
      runAsNonRoot: true
      allowPrivilegeEscalation: false
      capabilities: { drop: [ALL] }
      seccompProfile: { type: RuntimeDefault }
extraContainers:
  - { name: shipper, image: registry.example.com/shipper, securityContext: *restricted }
extraVolumes:
  - { name: scratch, emptyDir: {} }
extraVolumeMounts:
  - { name: scratch, mountPath: /scratch }
