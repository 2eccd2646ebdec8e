apiVersion: management.cattle.io/v3
kind: Cluster
metadata:
  name: prod
spec:
  defaultPodSecurityPolicyTemplateName: restricted-noroot
status:
  version:
    gitVersion: v1.24.17
