apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamproc
  labels:
    app.kubernetes.io/name: streamproc
spec:
  maxUnavailable: 1
  # Otherwise an outage or a reached cap, when no worker is ready, would block every node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: streamproc
