# Written by `precast check --record`. `--baseline` tolerates what is listed here.
apiVersion: precast/v1
kind: ViolationRecord
policies:
  - kind: ClusterPolicy
    name: pinned-images
    status:
      violations:
        - kind: Deployment
          resource: shop/legacy
          rule: autogen-no-latest
          file: manifests/shop.yaml
