apiVersion: management.cattle.io/v3
kind: Cluster
metadata:
  name: legacy
spec:
  defaultPodSecurityPolicyTemplateName: apps
  rancherKubernetesEngineConfig:
    kubernetesVersion: v1.24.17-rancher1-1
---
apiVersion: provisioning.cattle.io/v1
kind: Cluster
metadata:
  name: staging
  namespace: fleet-default
spec:
  defaultPodSecurityPolicyTemplateName: apps
  kubernetesVersion: v1.28.15+rke2r1
---
apiVersion: provisioning.cattle.io/v1
kind: Cluster
metadata:
  name: prod
  namespace: fleet-default
spec:
  defaultPodSecurityPolicyTemplateName: apps
  kubernetesVersion: v1.34.3+rke2r1
