# docs/kubernetes.md explains these. values.schema.json refuses any other key.

# Begins the name of every object. Default: the release's name, with -daybeat unless it has that.
fullnameOverride: ""

image:
  repository: daybeat  # where you pushed what deploy/image/Dockerfile builds
  tag: ""              # default: the chart's appVersion
  digest: ""           # sha256:...; wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []   # names of Secrets

# The text of the team's daybeat.toml: --set-file config=daybeat.toml
config: ""
# Files beside it, by name, such as a calendar that it names.
configFiles: {}
# Runs `daybeat config check` before an install or upgrade changes anything. Turn it off if the
# file relies on people or team settings that were made through the API.
checkConfig: true

# A Secret with admin-token, metrics-token and, for the bundled NATS, nats-password (letters and
# digits). Without it the chart makes one, and keeps it through upgrades.
existingSecret: ""

# For the config's references. Every role gets them.
secretFiles: []  # names of Secrets, for "file:/run/secrets/daybeat/NAME/KEY"
env: []          # as in a container, for "env:NAME"
envFrom: []
extraVolumes: []
extraVolumeMounts: []

# One pod on SQLite in place of the roles and NATS: see values-sqlite.yaml.
sqlite:
  enabled: false
  size: 10Gi
  storageClass: ""
  existingClaim: ""

# For every role, unless `roles` or `heartbeatPools` says otherwise.
defaults:
  replicas: 2  # the least, while autoscale is on
  autoscale: true
  maxReplicas: 6
  cpuPercent: 75  # of the CPU request
  maxUnavailable: 1
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}

roles:
  gateway: {}
  presence-tracker: {}
  delivery-gate: {}
  heartbeat: {}
  dream-cycle: {}

# Heartbeat replicas for one tier alone: online, away or standby. roles.heartbeat takes the rest.
#   heartbeatPools: {online: {replicas: 3}}
heartbeatPools: {}

# How long a stopping pod goes on taking requests, while Services and load balancers drop it.
drainSeconds: 5
# Gateways ask their clients to reconnect after about this long, so new pods get their share.
maxConnectionSeconds: 300
# Listen on [::], as pods with only IPv6 must.
ipv6: false

log:
  level: info
  format: json

serviceAccountName: ""  # Daybeat never calls Kubernetes, and gets no token
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

tls:
  # A Secret with tls.crt, tls.key and ca.crt, for clients and for calls between the roles.
  secretName: ""
  # A name in that certificate. Default: FULLNAME.NAMESPACE.svc
  serverName: ""

nats:
  # The team's own servers: either the URLs, or a Secret that has them as `url`, with a password.
  # With neither, the chart runs three.
  url: ""
  urlSecret: ""
  credsSecret: ""  # a Secret with nats.creds
  prefix: daybeat
  tls:
    # A Secret with ca.crt. The bundled servers also need tls.crt and tls.key in it, for
    # *.FULLNAME-nats.NAMESPACE.svc, as server and as client.
    secretName: ""
    clientCertificate: false  # show its tls.crt to the team's own servers
  bundled:
    image: nats:2.15.1-alpine
    size: 20Gi
    storageClass: ""
    resources:
      requests: {cpu: 250m, memory: 512Mi}
      limits: {memory: 4Gi}
    nodeSelector: {}
    tolerations: []
    affinity: {}
    priorityClassName: ""

service:
  type: ClusterIP
  port: 7420
  annotations: {}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Who may reach the gateway, as a NetworkPolicy's `from`. Empty: anyone. Calls still need a token.
  clients: []
  # Who may scrape every role.
  scrapers:
    - namespaceSelector: {}
      podSelector:
        matchLabels: {app.kubernetes.io/name: prometheus}

monitoring:
  # A ServiceMonitor and a PrometheusRule, for the Prometheus Operator.
  prometheus: false
  labels: {}  # by which your Prometheus selects them
  interval: 30s
  runbookUrl: ""  # where your team reads docs/runbook.md
  # A ConfigMap of dashboards, for Grafana's sidecar.
  grafana: false
  grafanaLabels: {grafana_dashboard: "1"}

tracing:
  endpoint: ""  # an OTLP/gRPC collector, such as http://jaeger.monitoring:4317
  sampleRatio: 0.1

backup:
  # A PersistentVolumeClaim of yours. Each run writes daybeat.backup on it.
  claim: ""
  schedule: "17 3 * * *"  # in UTC
  # The latest, and earlier ones as daybeat.backup.1, daybeat.backup.2 and so on.
  keep: 7
  # Runs no Daybeat, and restores restoreFile to the empty store.
  restore: false
  restoreFile: daybeat.backup
