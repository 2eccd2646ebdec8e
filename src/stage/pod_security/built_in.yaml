# The templates that Rancher creates where none of the same name exists.
- kind: PodSecurityPolicyTemplate
  metadata: {name: unrestricted}
  spec:
    privileged: true
    hostNetwork: true
    hostIPC: true
    hostPID: true
    allowPrivilegeEscalation: true
    allowedCapabilities: ["*"]
    hostPorts: [{min: 0, max: 65535}]
    volumes: ["*"]
    runAsUser: {rule: RunAsAny}
    seLinux: {rule: RunAsAny}
    supplementalGroups: {rule: RunAsAny}
    fsGroup: {rule: RunAsAny}
    readOnlyRootFilesystem: false
- kind: PodSecurityPolicyTemplate
  metadata: {name: restricted}
  spec: &restricted
    privileged: false
    hostNetwork: false
    hostIPC: false
    hostPID: false
    allowPrivilegeEscalation: false
    requiredDropCapabilities: [ALL]
    volumes: [configMap, emptyDir, projected, secret, downwardAPI, persistentVolumeClaim]
    runAsUser: {rule: RunAsAny}
    seLinux: {rule: RunAsAny}
    supplementalGroups: {rule: MustRunAs, ranges: [{min: 1, max: 65535}]}
    fsGroup: {rule: MustRunAs, ranges: [{min: 1, max: 65535}]}
    readOnlyRootFilesystem: false
- kind: PodSecurityPolicyTemplate
  metadata: {name: restricted-noroot}
  spec:
    <<: *restricted
    volumes: [configMap, emptyDir, projected, secret, downwardAPI, csi, persistentVolumeClaim]
    runAsUser: {rule: MustRunAsNonRoot}
- kind: PodSecurityAdmissionConfigurationTemplate
  metadata: {name: rancher-privileged}
  configuration:
    defaults: {enforce: privileged, audit: privileged, warn: privileged}
- kind: PodSecurityAdmissionConfigurationTemplate
  metadata: {name: rancher-restricted}
  configuration:
    defaults: {enforce: restricted, audit: restricted, warn: restricted}
    exemptions:
      namespaces:
        - ingress-nginx
        - kube-system
        - cattle-system
        - cattle-epinio-system
        - cattle-fleet-system
        - cattle-fleet-local-system
        - longhorn-system
        - cattle-neuvector-system
        - cattle-monitoring-system
        - rancher-alerting-drivers
        - cis-operator-system
        - compliance-operator-system
        - cattle-csp-adapter-system
        - cattle-externalip-system
        - cattle-gatekeeper-system
        - istio-system
        - cattle-istio-system
        - cattle-logging-system
        - cattle-windows-gmsa-system
        - cattle-sriov-system
        - cattle-ui-plugin-system
        - tigera-operator
        - cattle-turtles-system
