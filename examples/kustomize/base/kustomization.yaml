resources: [web.yaml]
configMapGenerator:
  - name: web
    literals: [greeting=hello]
