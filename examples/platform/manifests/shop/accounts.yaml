# The release pipeline applies everything as this account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
  namespace: shop
  labels:
    app.kubernetes.io/name: shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
  namespace: shop
