apiVersion: precast/v1
kind: Render
metadata:
  name: web
spec:
  # `inputs` and `helm` count when precast builds the chart, and not when Helm runs precast.
  inputs: [chart]
  helm:
    - releaseName: shop
      namespace: shop
      valuesFiles: [values-prod.yaml]
  labels:
    - set: {env: prod}
