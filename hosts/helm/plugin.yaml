# Helm 4 takes a post-renderer only as a plugin. precast itself must be on PATH.
apiVersion: v1
type: postrenderer/v1
name: precast
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: precast
      args: [render, "-"]
