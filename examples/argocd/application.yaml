apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: platform
  namespace: argocd
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
  source:
    repoURL: https://git.example.com/platform.git
    targetRevision: main
    path: examples/platform  # its precast.yaml selects the plugin
    plugin:
      parameters:
        - name: labels
          map: {example.com/team: shop}
