# Mutating policies, and a policy that shows what they made. That is recorded in mutation.txt.
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: false}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: sidecar}, data: {image: "proxy:2"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: show}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations:
  - expression: "false"
    messageExpression: >-
      '%s %s'.format([object.metadata.?labels.orValue({}),
        object.spec.containers.map(c, [c.name, c.imagePullPolicy, c.?env.orValue([]), c.?args.orValue([])])])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: show}
spec: {policyName: show, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-merged}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [merged]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >-
        Object{spec: Object.spec{containers: [Object.spec.containers{name: 'app', env: [Object.spec.containers.env{name: 'B', value: 'c'}, Object.spec.containers.env{name: 'C', value: 'c'}]}]}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-merged}
spec: {policyName: for-merged}
---
apiVersion: v1
kind: Pod
metadata: {name: merged, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-appended}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [appended]}]
  reinvocationPolicy: Never
  paramKind: {apiVersion: v1, kind: ConfigMap}
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >-
        Object{spec: Object.spec{containers: [Object.spec.containers{name: 'proxy', image: params.data.image}]}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-appended}
spec: {policyName: for-appended, paramRef: {name: sidecar, parameterNotFoundAction: Deny}}
---
apiVersion: v1
kind: Pod
metadata: {name: appended, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-inserted}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [inserted]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >-
        Object{spec: Object.spec{containers: [Object.spec.containers{name: 'proxy', image: 'proxy'}, Object.spec.containers{name: 'log'}]}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-inserted}
spec: {policyName: for-inserted}
---
apiVersion: v1
kind: Pod
metadata: {name: inserted, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-reordered}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [reordered]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >-
        Object{spec: Object.spec{containers: [Object.spec.containers{name: 'log'}, Object.spec.containers{name: 'app'}]}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-reordered}
spec: {policyName: for-reordered}
---
apiVersion: v1
kind: Pod
metadata: {name: reordered, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-atomic}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [atomic]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >-
        Object{spec: Object.spec{containers: [Object.spec.containers{name: 'app', args: ['a']}]}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-atomic}
spec: {policyName: for-atomic}
---
apiVersion: v1
kind: Pod
metadata: {name: atomic, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-atomic-ignored}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [atomic-ignored]}]
  reinvocationPolicy: Never
  failurePolicy: Ignore
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >-
        Object{spec: Object.spec{containers: [Object.spec.containers{name: 'app', args: ['a']}]}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-atomic-ignored}
spec: {policyName: for-atomic-ignored}
---
apiVersion: v1
kind: Pod
metadata: {name: atomic-ignored, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-escaped}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [escaped]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('example.com/team'), value: 'a'}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-escaped}
spec: {policyName: for-escaped}
---
apiVersion: v1
kind: Pod
metadata: {name: escaped, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-replaced}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [replaced]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'replace', path: '/metadata/labels/new', value: 'a'}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-replaced}
spec: {policyName: for-replaced}
---
apiVersion: v1
kind: Pod
metadata: {name: replaced, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-guarded}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [guarded]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'test', path: '/metadata/labels/app', value: 'other'}, JSONPatch{op: 'add', path: '/metadata/labels/new', value: 'a'}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-guarded}
spec: {policyName: for-guarded}
---
apiVersion: v1
kind: Pod
metadata: {name: guarded, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-moved}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [moved]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'move', from: '/metadata/labels/app', path: '/metadata/labels/was'}, JSONPatch{op: 'remove', path: '/spec/containers/-1'}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-moved}
spec: {policyName: for-moved}
---
apiVersion: v1
kind: Pod
metadata: {name: moved, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-in-turn}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [in-turn]}]
  reinvocationPolicy: Never
  variables: [{name: count, expression: size(object.metadata.labels)}]
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/first', value: string(variables.count)}]
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/second', value: string(variables.count)}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-in-turn}
spec: {policyName: for-in-turn}
---
apiVersion: v1
kind: Pod
metadata: {name: in-turn, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-defaulted-in-turn}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [defaulted-in-turn]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >-
        Object{spec: Object.spec{containers: [Object.spec.containers{name: 'proxy', image: 'proxy'}]}}
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/pull', value: object.spec.containers[2].imagePullPolicy}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-defaulted-in-turn}
spec: {policyName: for-defaulted-in-turn}
---
apiVersion: v1
kind: Pod
metadata: {name: defaulted-in-turn, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-unmet}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [unmet]}]
  reinvocationPolicy: Never
  matchConditions: [{name: never, expression: 'false'}]
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/new', value: 'a'}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-unmet}
spec: {policyName: for-unmet}
---
apiVersion: v1
kind: Pod
metadata: {name: unmet, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-error}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [error]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/new', value: object.missing}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-error}
spec: {policyName: for-error}
---
apiVersion: v1
kind: Pod
metadata: {name: error, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-half-ignored}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [half-ignored]}]
  reinvocationPolicy: Never
  failurePolicy: Ignore
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/first', value: 'a'}]
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/second', value: object.missing}]
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/third', value: 'a'}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-half-ignored}
spec: {policyName: for-half-ignored}
---
apiVersion: v1
kind: Pod
metadata: {name: half-ignored, labels: {app: shop}}
spec: {containers: [{name: app, image: app, env: [{name: A, value: a}, {name: B, value: b}]}, {name: log, image: "log:1"}]}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-reinvoked}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [reinvoked]}]
  reinvocationPolicy: IfNeeded
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/copy', value: object.metadata.labels[?'late'].orValue('none')}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-reinvoked}
spec: {policyName: for-reinvoked}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: for-reinvoked-late}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [reinvoked]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: 'add', path: '/metadata/labels/late', value: 'a'}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: for-reinvoked-late}
spec: {policyName: for-reinvoked-late}
---
apiVersion: v1
kind: Pod
metadata: {name: reinvoked, labels: {app: shop}}
spec: {containers: [{name: app, image: app}]}
