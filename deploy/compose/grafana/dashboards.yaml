apiVersion: 1
providers:
  - {name: insitu, type: file, options: {path: /etc/dashboards}}
