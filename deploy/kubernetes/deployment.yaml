apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamproc
  labels:
    app.kubernetes.io/name: streamproc
spec:
  replicas: 2
  strategy:
    # A worker with a bad pipeline file never gets ready, and so never replaces a good one.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: streamproc
  template:
    metadata:
      labels:
        app.kubernetes.io/name: streamproc
    spec:
      # kafka.drain_seconds (20), 25 s more if the broker is down, and a margin.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: streamproc
      containers:
        - name: worker
          image: streamproc
          args: [worker, pipeline.yaml, --metrics-host, 0.0.0.0, --log-format, json]
          envFrom:
            - secretRef: {name: streamproc}  # KAFKA_BROKERS, REDIS_URL and the provider's key
          ports:
            - {name: metrics, containerPort: 9464}
          # The port opens once the window has been read back from Kafka.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          # Not /readyz, which fails during any outage: a restart would drop answers that wait for Redis.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError  # kubectl describe then shows why it could not start
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: pipeline, mountPath: /etc/streamproc, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: pipeline
          configMap: {name: streamproc-pipeline}
        - name: scratch
          emptyDir: {}
