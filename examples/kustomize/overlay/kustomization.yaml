namespace: shop
resources: [../base]
transformers: [precast.yaml]
