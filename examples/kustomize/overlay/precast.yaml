apiVersion: precast/v1
kind: Render
metadata:
  name: prod
  annotations:
    config.kubernetes.io/function: |
      exec: {path: precast}
spec:
  labels:
    - set: {env: prod}
