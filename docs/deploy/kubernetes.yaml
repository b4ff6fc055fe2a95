# Runs `routegate watch` in the publishers' namespace. Replace each FILL_IN, then:
#   kubectl apply --namespace e2b -f kubernetes.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: routegate-watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: routegate-watch
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: routegate-watch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: routegate-watch}
subjects:
  - {kind: ServiceAccount, name: routegate-watch}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: routegate-watch
data:
  # Each file that the plan names is a key here. For this one, write | and paste the release's file below it.
  catalog_redis.go: FILL_IN_SOURCE
  # Give it the environment, scripts, fence and publishers of your pipeline's plan.
  routegate.yaml: |
    version: 1
    name: lifecycle-ids
    redis:
      url: FILL_IN_REDIS # rediss://host:6379 for TLS
      username: routegate-apply
      password_file: /etc/routegate/secret/redis-password
    scripts:
      - contract: lifecycle-delete
        go_source: {file: catalog_redis.go, name: deleteIfSameOwner}
        sha1: FILL_IN_SHA1
    publishers:
      min_version: FILL_IN_VERSION
      probe: {type: grpc, port: 5008}
      inventory:
        - kubernetes: {selector: app.kubernetes.io/name=orchestrator}
---
# Leave this out if another tool creates your secrets.
apiVersion: v1
kind: Secret
metadata:
  name: routegate-watch
stringData:
  redis-password: FILL_IN_PASSWORD
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: routegate-watch
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: routegate-watch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: routegate-watch}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      serviceAccountName: routegate-watch
      # A Service named redis would otherwise add variables that start with REDIS_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: watch
          image: FILL_IN_IMAGE # built from the Containerfile
          # To put back lost routes, change --heal=false to --heal, and give the Redis
          # user the healer's permissions from docs/redis.md.
          args: [watch, --plan, /etc/routegate/plan/routegate.yaml, --heal=false, --repin, --listen, ":9464"]
          ports:
            - {name: metrics, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # Mount whole folders: Kubernetes never updates a file mounted with subPath.
          volumeMounts:
            - {name: plan, mountPath: /etc/routegate/plan, readOnly: true}
            - {name: secret, mountPath: /etc/routegate/secret, readOnly: true}
      volumes:
        - name: plan
          configMap: {name: routegate-watch}
        - name: secret
          secret: {secretName: routegate-watch}
