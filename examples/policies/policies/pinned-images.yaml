apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: pinned-images
  annotations:
    policies.kyverno.io/severity: medium
spec:
  rules:
    - name: no-latest
      match:
        any:
          - resources: {kinds: [Pod]}
      validate:
        failureAction: Audit
        message: Pin the image to a version.
        pattern:
          spec:
            containers:
              - image: "!*:latest"
