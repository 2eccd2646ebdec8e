apiVersion: v1
kind: Pod
metadata:
  name: pinned
spec:
  containers:
    - {name: app, image: "registry.example.com/app:1.0.0"}
---
apiVersion: v1
kind: Pod
metadata:
  name: floating
spec:
  containers:
    - {name: app, image: "registry.example.com/app:latest"}
