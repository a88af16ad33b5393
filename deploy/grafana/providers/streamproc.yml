apiVersion: 1
providers:
  - name: streamproc
    type: file
    options:
      path: /etc/grafana/dashboards
