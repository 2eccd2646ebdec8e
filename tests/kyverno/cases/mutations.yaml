apiVersion: v1
kind: Pod
metadata: {namespace: shop, labels: {tier: web}}
spec:
  containers:
    - {name: app, image: "app:latest", workingDir: /app, env: [{name: A, value: a}]}
    - {name: proxy, image: "proxy:1", args: [one, two]}
---
- name: add-if-absent
  mutate: {patchStrategicMerge: {metadata: {labels: {+(tier): db, +(env): prod}}, spec: {+(nodeSelector): {+(disk): ssd}}}}
- name: named-item-moves-first
  mutate: {patchStrategicMerge: {spec: {containers: [{name: proxy, args: [three]}, {name: new, image: "new:1"}]}}}
- name: condition-selects-items
  mutate: {patchStrategicMerge: {spec: {containers: [{(image): "*:latest", tty: true, env: [{name: B, value: b}]}]}}}
- name: first-item-settles-additions
  mutate: {patchStrategicMerge: {spec: {containers: [{(name): "*", +(workingDir): /, +(stdin): true}]}}}
- name: global-holds
  mutate: {patchStrategicMerge: {spec: {containers: [{<(image): "proxy:*"}], hostname: found}}}
- name: global-fails
  mutate: {patchStrategicMerge: {spec: {containers: [{<(image): "none"}], hostname: found}}}
- name: condition-on-a-parent
  mutate: {patchStrategicMerge: {metadata: {labels: {(tier): "w*"}}, spec: {hostname: found}}}
- name: null-and-directives
  mutate: {patchStrategicMerge: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, $patch: delete}, {name: proxy, args: null}]}}}
- name: empty-mapping
  mutate: {patchStrategicMerge: {spec: {volumes: [{name: cache, emptyDir: {}}]}}}
- name: placeholders
  mutate:
    patchStrategicMerge:
      metadata: {labels: {"{{request.object.metadata.labels.tier}}": "{{ images.containers.proxy.tag }}"}}
      spec: {priority: "{{ length(request.object.spec.containers) }}", hostname: '\$(HOST)'}
- name: foreach-keeps-the-order
  mutate:
    foreach:
      - list: request.object.spec.containers
        patchStrategicMerge: {spec: {containers: [{name: "{{element.name}}", image: "mirror.example/{{element.image}}"}]}}
      - list: request.object.spec.containers
        order: Ascending
        context: [{name: image, variable: {jmesPath: element.image}}]
        preconditions: {all: [{key: "{{elementIndex}}", operator: Equals, value: 0}]}
        patchStrategicMerge: {spec: {hostname: "{{image}}"}}
- name: json-patch
  mutate:
    patchesJson6902: |-
      - {op: add, path: /spec/tolerations/-, value: {key: a}}
      - {op: add, path: /spec/containers/1/args/-1, value: last}
      - {op: add, path: /spec/nodeSelector/a~1b, value: "{{request.namespace}}"}
      - {op: remove, path: /spec/none/at/all}
      - {op: remove, path: /spec/containers/-2/env}
      - {op: copy, from: /spec/containers/0/name, path: /spec/hostname}
      - {op: move, from: /spec/containers/0/workingDir, path: /spec/containers/1/workingDir}
- name: nested-foreach-descending
  mutate:
    foreach:
      - list: request.object.spec.containers
        foreach:
          - list: element.args || `[]`
            order: Descending
            patchesJson6902: |-
              - {op: remove, path: "/spec/containers/{{elementIndex0}}/args/{{elementIndex1}}"}
              - {op: add, path: "/metadata/labels/{{element1}}", value: "{{element0.name}}"}
