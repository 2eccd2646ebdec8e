apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: images
spec:
  rules:
    - name: no-latest-tag
      match:
        any:
          - resources: {kinds: [Pod]}
      validate:
        failureAction: Enforce
        message: Pin the image to a version.
        pattern:
          spec:
            containers:
              - image: "!*:latest"
