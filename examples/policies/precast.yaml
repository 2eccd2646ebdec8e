apiVersion: precast/v1
kind: Render
metadata:
  name: policies
spec:
  inputs: [manifests]
  policies: [policies]
