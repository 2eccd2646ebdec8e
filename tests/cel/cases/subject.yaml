# What the expressions in kubernetes.txt and kyverno.txt see as `object`, and then the cluster around it.
apiVersion: v1
kind: Pod
metadata:
  name: subject
  namespace: default
  labels: {tier: web, app: shop}
  annotations: {bad: "x y", size: 1.5Gi, pattern: "^s.*p$", empty: "", json: '{"b":[1,2],"a":null}'}
spec:
  automountServiceAccountToken: false
  activeDeadlineSeconds: 30
  containers:
  - {name: app, image: "registry.example/shop/app:1.2", args: [a, b, c]}
  - {name: proxy, image: envoy}
---
apiVersion: v1
kind: Namespace
metadata: {name: default, labels: {env: test}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
- {nonResourceURLs: [/status], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
subjects: [{kind: ServiceAccount, name: default, namespace: default}]
