# Argo CD with the precast sidecar. Put Argo CD's install.yaml and hosts/argocd/sidecar-patch.yaml beside this file.
namespace: argocd
resources: [install.yaml]
patches:
  - path: sidecar-patch.yaml
