---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: tags}
spec:
  background: false
  rules:
    - name: exact
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
    - name: wildcard
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
    - name: conditional
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
    - name: broken-condition
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
    - name: gated
      match: {any: [{resources: {kinds: [Pod]}}]}
      preconditions: [{key: "{{request.object.none}}", operator: Equals, value: 1}]
      validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: exact, namespace: shop}
spec:
  background: false
  exceptions: [{policyName: tags, ruleNames: [exact, gated]}, {policyName: other, ruleNames: ["*"]}]
  match: {any: [{resources: {kinds: [Pod, Deployment, CronJob]}}]}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: wildcard, namespace: shop}
spec:
  background: false
  exceptions: [{policyName: tags, ruleNames: ["*wildcard"]}]
  match: {any: [{resources: {kinds: [Pod, Deployment, CronJob], namespaces: [shop]}}]}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: conditional, namespace: shop}
spec:
  background: false
  exceptions: [{policyName: tags, ruleNames: ["*conditional"]}]
  match: {any: [{resources: {kinds: [Pod, Deployment, CronJob]}}]}
  conditions: {any: [{key: "{{request.object.metadata.labels.tier || ''}}", operator: Equals, value: outer}]}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: broken, namespace: shop}
spec:
  background: false
  exceptions: [{policyName: tags, ruleNames: ["*broken-condition"]}]
  match: {any: [{resources: {kinds: [Pod, Deployment, CronJob]}}]}
  conditions: {all: [{key: "{{request.object.none}}", operator: NotEquals, value: a}]}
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
