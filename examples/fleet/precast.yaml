apiVersion: precast/v1
kind: Render
metadata:
  name: fleet
spec:
  inputs: [rancher, apps]
  podSecurity:
    # On staging (1.28) a Pod Security level stands in for the template, and cannot enforce all of it.
    acceptLoss: true
    # The template leaves SELinux alone, which no level above `privileged` does. Nothing here sets it.
    minimumLevel: restricted
