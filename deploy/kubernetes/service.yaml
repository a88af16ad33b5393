# One DNS record for each worker, for Prometheus to discover.
apiVersion: v1
kind: Service
metadata:
  name: streamproc
  labels:
    app.kubernetes.io/name: streamproc
spec:
  clusterIP: None
  # During an outage no worker is ready, and their metrics say why.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: streamproc
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
