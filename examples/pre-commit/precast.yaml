apiVersion: precast/v1
kind: Render
metadata:
  name: shop
spec:
  inputs: [manifests]
  output: rendered
  labels:
    - set: {env: prod}
