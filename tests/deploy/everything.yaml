# Every value of the chart, away from its default.
image: { repository: registry.example.com/askfirst, tag: test, pullSecrets: [registry] }
replicas: 2
publicUrl: https://askfirst.example.com
listenHost: "[::]"
shutdownDelaySeconds: 1
policy:
  configMap: own-policy
  text: |
    [channels.team]
    kind = "webhook"
    url = "http://127.0.0.1:9/unused"
    secret_env = "TEAM_SECRET"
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
resources:
  limits: { memory: 256Mi }
podAnnotations: { prometheus.io/port: "7412" }
nodeSelector: { kubernetes.io/os: linux }
tolerations:
  - { key: dedicated, operator: Exists }
