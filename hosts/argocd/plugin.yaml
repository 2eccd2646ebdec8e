apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: precast
spec:
  discover:
    fileName: precast.y*ml
  generate:
    command: [precast, argocd]
  parameters:
    static:
      - name: labels
        title: Labels to set on every object
        collectionType: map
      - name: cluster
        title: The Rancher cluster to render for
        collectionType: string
