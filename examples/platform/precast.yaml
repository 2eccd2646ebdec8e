apiVersion: precast/v1
kind: Render
metadata:
  name: platform
spec:
  inputs: [manifests]
  cluster: prod
  as: system:serviceaccount:shop:deployer
  ca:
    dir: ca
    inject:
      - file: ca/metrics.pem
        match: {kinds: [APIService]}
  labels:
    - set: {env: prod}
      remove: [scratch]
  patches:
    - match: {kinds: [Deployment]}
      merge: {spec: {revisionHistoryLimit: 3}}
  policies: [policies]
