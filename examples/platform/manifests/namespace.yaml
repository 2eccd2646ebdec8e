apiVersion: v1
kind: Namespace
metadata:
  name: shop
  annotations:
    field.cattle.io/projectId: prod:p-shop
