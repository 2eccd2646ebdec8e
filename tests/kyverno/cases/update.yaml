---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: enforced}
spec:
  background: false
  validationFailureAction: Enforce
  rules:
    - name: pattern
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {pattern: {spec: {count: 1}}}
    - name: strict
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {allowExistingViolations: false, pattern: {spec: {count: 1}}}
    - name: audited
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {failureAction: Audit, message: "{{request.operation}} {{request.object.spec.count}}", deny: {}}
    - name: by-operation
      match: {any: [{resources: {kinds: [Widget], operations: [UPDATE]}}]}
      validate: {deny: {}}
    - name: changed
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {deny: {conditions: [{key: "{{request.object.spec.count}}", operator: NotEquals, value: "{{request.oldObject.spec.count}}"}]}}
    - name: foreach
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {foreach: [{list: request.object.spec, deny: {}}]}
---
apiVersion: cli.kyverno.io/v1alpha1
kind: Values
metadata: {name: values}
globalValues: {request.operation: UPDATE}
policies: [{name: enforced, resources: [{name: was-fine, values: {request.oldObject.spec.count: 1}}]}]
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: was-fine, namespace: shop}
spec: {count: 2}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: was-bad, namespace: shop}
spec: {count: 2}
