apiVersion: management.cattle.io/v3
kind: PodSecurityPolicyTemplate
metadata:
  name: apps
  annotations:
    seccomp.security.alpha.kubernetes.io/allowedProfileNames: runtime/default
    seccomp.security.alpha.kubernetes.io/defaultProfileName: runtime/default
description: Unprivileged applications with a read-only root
spec:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  requiredDropCapabilities: [ALL]
  allowedCapabilities: [NET_BIND_SERVICE]
  volumes: [configMap, emptyDir, persistentVolumeClaim, projected, secret]
  runAsUser:
    rule: MustRunAs
    ranges: [{min: 10000, max: 19999}]
  fsGroup:
    rule: MustRunAs
    ranges: [{min: 10000, max: 19999}]
  supplementalGroups:
    rule: RunAsAny
  seLinux:
    rule: RunAsAny
