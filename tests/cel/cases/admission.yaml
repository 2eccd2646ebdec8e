# Policies, bindings and parameters. What becomes of each subject is recorded in admission.txt.
{apiVersion: v1, kind: Namespace, metadata: {name: prod, labels: {env: prod}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: lab}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: limit, namespace: prod, labels: {use: limit}}, data: {most: "3"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: tight, namespace: prod, labels: {use: limit}}, data: {most: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: limit, namespace: lab}, data: {most: "9"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: own-param}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: own-param}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  paramKind: {apiVersion: v1, kind: ConfigMap}
  validations:
  - expression: int(object.data.size) <= int(params.data.most)
    messageExpression: "'at most ' + string(params.data.most)"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: own-param}
spec: {policyName: own-param, validationActions: [Deny], paramRef: {name: limit, parameterNotFoundAction: Deny}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: own-param-small, namespace: prod, labels: {case: own-param}}, data: {size: "3"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: own-param-large, namespace: prod, labels: {case: own-param}}, data: {size: "4"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: own-param-lab, namespace: lab, labels: {case: own-param}}, data: {size: "4"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: fixed-param}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: fixed-param}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  paramKind: {apiVersion: v1, kind: ConfigMap}
  validations:
  - expression: int(object.data.size) <= int(params.data.most)
    messageExpression: "'at most ' + string(params.data.most)"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: fixed-param}
spec: {policyName: fixed-param, validationActions: [Deny], paramRef: {name: limit, namespace: prod, parameterNotFoundAction: Deny}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed-param-lab, namespace: lab, labels: {case: fixed-param}}, data: {size: "4"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: many-params}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: many-params}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  paramKind: {apiVersion: v1, kind: ConfigMap}
  validations:
  - expression: int(object.data.size) <= int(params.data.most)
    messageExpression: "'at most ' + string(params.data.most)"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: many-params}
spec: {policyName: many-params, validationActions: [Deny], paramRef: {selector: {matchLabels: {use: limit}}, namespace: prod, parameterNotFoundAction: Deny}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: many-params-one, namespace: lab, labels: {case: many-params}}, data: {size: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: many-params-two, namespace: lab, labels: {case: many-params}}, data: {size: "2"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: null-param}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: null-param}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  paramKind: {apiVersion: v1, kind: ConfigMap}
  validations: [{expression: params != null, message: no parameters}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: null-param}
spec: {policyName: null-param, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: null-param-any, namespace: lab, labels: {case: null-param}}, data: {size: "1"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: errors}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: errors}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  validations:
  - expression: int(object.data.size) < 5
  - {expression: object.metadata.namespace != 'prod', message: "  not in prod "}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: errors}
spec: {policyName: errors, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: errors-absent, namespace: lab, labels: {case: errors}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: errors-large, namespace: lab, labels: {case: errors}}, data: {size: "7"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: errors-prod, namespace: prod, labels: {case: errors}}, data: {size: "1"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: ignored}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: ignored}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  failurePolicy: Ignore
  validations:
  - expression: int(object.data.size) < 5
  - {expression: object.metadata.namespace != 'prod', message: "  not in prod "}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: ignored}
spec: {policyName: ignored, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ignored-absent, namespace: lab, labels: {case: ignored}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ignored-prod, namespace: prod, labels: {case: ignored}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: conditions}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: conditions}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  matchConditions:
  - {name: large, expression: int(object.data.size) > 1}
  - {name: prod, expression: request.namespace == 'prod'}
  validations: [{expression: "false", message: refused}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: conditions}
spec: {policyName: conditions, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: conditions-met, namespace: prod, labels: {case: conditions}}, data: {size: "2"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: conditions-unmet, namespace: prod, labels: {case: conditions}}, data: {size: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: conditions-error, namespace: prod, labels: {case: conditions}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: conditions-error-unmet, namespace: lab, labels: {case: conditions}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: lax-conditions}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: lax-conditions}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  failurePolicy: Ignore
  matchConditions:
  - {name: large, expression: int(object.data.size) > 1}
  - {name: prod, expression: request.namespace == 'prod'}
  validations: [{expression: "false", message: refused}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: lax-conditions}
spec: {policyName: lax-conditions, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: lax-conditions-error, namespace: prod, labels: {case: lax-conditions}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: messages}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: messages}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  validations:
  - expression: "false"
    message: fallback
    messageExpression: "{'1': 'computed', '2': ' ', '3': 'two\\nlines'}[object.data.size]"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: messages}
spec: {policyName: messages, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: messages-computed, namespace: lab, labels: {case: messages}}, data: {size: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: messages-blank, namespace: lab, labels: {case: messages}}, data: {size: "2"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: messages-lines, namespace: lab, labels: {case: messages}}, data: {size: "3"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: messages-error, namespace: lab, labels: {case: messages}}, data: {size: "4"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: variables}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: variables}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  variables:
  - {name: size, expression: int(object.data.size)}
  - {name: double, expression: variables.size * 2}
  validations: [{expression: request.namespace == 'lab' || variables.double < 4}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: variables}
spec: {policyName: variables, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: variables-unread, namespace: lab, labels: {case: variables}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: variables-error, namespace: prod, labels: {case: variables}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: variables-large, namespace: prod, labels: {case: variables}}, data: {size: "2"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: annotations}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: annotations}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  validations: [{expression: "true"}]
  auditAnnotations: [{key: size, valueExpression: string(object.data.size)}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: annotations}
spec: {policyName: annotations, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: annotations-fine, namespace: lab, labels: {case: annotations}}, data: {size: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: annotations-error, namespace: lab, labels: {case: annotations}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: warned}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: warned}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  validations: [{expression: "false", message: refused}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: warned}
spec: {policyName: warned, validationActions: [Warn, Audit]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: warned-any, namespace: lab, labels: {case: warned}}, data: {size: "1"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: namespaces}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: namespaces}}
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]
  validations: [{expression: "false", message: refused}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: namespaces}
spec: {policyName: namespaces, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {env: prod}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: namespaces-prod, namespace: prod, labels: {case: namespaces}}, data: {size: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: namespaces-lab, namespace: lab, labels: {case: namespaces}}, data: {size: "1"}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: namespaces-itself, labels: {case: namespaces, env: prod}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: namespaces-other, labels: {case: namespaces}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: scope}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: scope}}
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"], scope: Cluster}]
  validations: [{expression: namespaceObject != null || has(request.namespace), message: no namespace}, {expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: scope}
spec: {policyName: scope, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: scope-namespaced, namespace: lab, labels: {case: scope}}, data: {size: "1"}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: scope-cluster, labels: {case: scope}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: excluded}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: excluded}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
    excludeResourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"], resourceNames: [excluded-named]}]
  validations: [{expression: "false", message: refused}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: excluded}
spec: {policyName: excluded, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: excluded-named, namespace: lab, labels: {case: excluded}}, data: {size: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: excluded-other, namespace: lab, labels: {case: excluded}}, data: {size: "1"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: updates}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: updates}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]
  validations: [{expression: "false", message: refused}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: updates}
spec: {policyName: updates, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: updates-created, namespace: lab, labels: {case: updates}}, data: {size: "1"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: subresources}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: subresources}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps/*]}]
  validations: [{expression: "false", message: refused}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: subresources}
spec: {policyName: subresources, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: subresources-any, namespace: lab, labels: {case: subresources}}, data: {size: "1"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: versions}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {case: versions}}
    resourceRules: [{apiGroups: [""], apiVersions: [v2], operations: [CREATE], resources: [configmaps]}]
  validations: [{expression: "false", message: refused}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: versions}
spec: {policyName: versions, validationActions: [Deny]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: versions-other, namespace: lab, labels: {case: versions}}, data: {size: "1"}}
