---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: cloned}
spec:
  background: false
  rules:
    - name: pattern
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
    - name: any-pattern
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {anyPattern: [{metadata: {labels: {tier: inner}}}]}
    - name: rewritten
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {message: "{{request.object.metadata.labels.tier}} {{request.object.spec.containers[0].name}} {{request.object.kind}}", deny: {}}
    - name: namespace
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {message: "in {{request.object.metadata.namespace || 'none'}} {{request.object.metadata.name || 'none'}}", deny: {}}
    - name: images
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {message: "is {{images.containers.app}}", deny: {}}
    - name: foreach
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {foreach: [{list: request.object.spec.containers, pattern: {name: other}}]}
    - name: excluded-namespace
      match: {any: [{resources: {kinds: [Pod]}}]}
      exclude: {any: [{resources: {namespaces: [shop]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
    - name: excluded-kind
      match: {any: [{resources: {kinds: [Pod]}}]}
      exclude: {any: [{resources: {kinds: [Service]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
    - name: a-name-that-is-long-enough-to-be-cut-in-the-clones-of-this-rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: narrowed, annotations: {pod-policies.kyverno.io/autogen-controllers: CronJob}}
spec:
  background: false
  rules:
    - name: pattern
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: disabled, annotations: {pod-policies.kyverno.io/autogen-controllers: none}}
spec:
  background: false
  rules:
    - name: pattern
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: with-selector}
spec:
  background: false
  rules:
    - name: pattern
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
    - name: selected
      match: {any: [{resources: {kinds: [Service], selector: {matchLabels: {a: b}}}}]}
      validate: {deny: {}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: mixed-kinds}
spec:
  background: false
  rules:
    - name: pattern
      match: {any: [{resources: {kinds: [Pod, Service]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: pod, namespace: shop, labels: {tier: own}}
spec: {containers: [{name: app, image: "registry.example/team/app:latest"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, labels: {tier: outer}}
spec: {template: {metadata: {labels: {tier: inner}}, spec: {containers: [{name: app, image: "registry.example/team/app:latest"}]}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: lab}
spec: {jobTemplate: {spec: {template: {metadata: {labels: {tier: inner}}, spec: {containers: [{name: app, image: "registry.example/team/app:latest"}]}}}}}
