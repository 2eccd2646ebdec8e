---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: match}
spec:
  background: false
  rules:
    - name: kind-wildcard
      match: {any: [{resources: {kinds: ["Wid*"]}}]}
      validate: {deny: {}}
    - name: group-version
      match: {any: [{resources: {kinds: [example.com/v1/Widget, example.com/v2/Gadget]}}]}
      validate: {deny: {}}
    - name: version
      match: {resources: {kinds: [v1/Gadget, v2/Widget]}}
      validate: {deny: {}}
    - name: names
      match: {any: [{resources: {kinds: [Widget], names: ["we?", none]}}]}
      validate: {deny: {}}
    - name: namespaces
      match: {any: [{resources: {kinds: [Widget, Namespace], namespaces: ["sh*"]}}]}
      validate: {deny: {}}
    - name: annotations
      match: {any: [{resources: {kinds: [Widget], annotations: {"team/*": "b*"}}}]}
      validate: {deny: {}}
    - name: label-wildcards
      match: {any: [{resources: {kinds: [Widget], selector: {matchLabels: {"ti*": "?*"}}}}]}
      validate: {deny: {}}
    - name: expressions
      match: {any: [{resources: {kinds: [Widget], selector: {matchExpressions: [{key: tier, operator: NotIn, values: [web]}]}}}]}
      validate: {deny: {}}
    - name: namespace-labels
      match: {any: [{resources: {kinds: [Widget, Namespace], namespaceSelector: {matchLabels: {env: prod}}}}]}
      validate: {deny: {}}
    - name: operations
      match: {any: [{resources: {kinds: [Widget], operations: [UPDATE]}}, {resources: {kinds: [Gadget], operations: [CREATE]}}]}
      validate: {deny: {}}
    - name: all
      match: {all: [{resources: {kinds: [Widget, Gadget]}}, {resources: {kinds: [Widget, Gadget], namespaces: [lab]}}]}
      validate: {deny: {}}
    - name: exclude-any
      match: {any: [{resources: {kinds: [Widget]}}]}
      exclude: {any: [{resources: {names: [web]}}, {resources: {namespaces: [none]}}]}
      validate: {deny: {}}
    - name: exclude-all
      match: {any: [{resources: {kinds: [Widget]}}]}
      exclude: {all: [{resources: {names: ["*"]}}, {resources: {namespaces: [lab]}}]}
      validate: {deny: {}}
    - name: service-account
      match: {any: [{resources: {kinds: [Gadget]}, subjects: [{kind: ServiceAccount, name: "rob*", namespace: ci}]}]}
      validate: {deny: {}}
    - name: other-user
      match: {any: [{resources: {kinds: [Gadget]}, subjects: [{kind: User, name: other}]}]}
      validate: {deny: {}}
    - name: group
      match: {any: [{resources: {kinds: [Widget]}}]}
      exclude: {any: [{subjects: [{kind: Group, name: "system:serviceaccounts"}]}]}
      validate: {deny: {}}
    - name: roles
      match: {any: [{resources: {kinds: [Gadget]}, roles: ["ci:deployer"], clusterRoles: [view]}]}
      validate: {deny: {}}
    - name: roles-and-subjects
      match: {any: [{resources: {kinds: [Gadget]}, clusterRoles: [admin], subjects: [{kind: Group, name: "*"}]}]}
      validate: {deny: {}}
    - name: requester-variables
      match: {any: [{resources: {kinds: [Gadget]}}]}
      validate: {message: "{{serviceAccountNamespace}} {{serviceAccountName}} {{request.userInfo.groups}} {{request.clusterRoles}}", deny: {}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: first}
spec:
  background: false
  applyRules: One
  rules:
    - name: skipped
      match: {any: [{resources: {kinds: [Widget]}}]}
      preconditions: [{key: 1, operator: Equals, value: 2}]
      validate: {deny: {}}
    - name: applied
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {deny: {}}
    - name: not-reached
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {deny: {}}
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: own, namespace: lab}
spec:
  background: false
  rules:
    - name: here
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {deny: {}}
---
apiVersion: cli.kyverno.io/v1alpha1
kind: Values
metadata: {name: values}
namespaceSelector: [{name: shop, labels: {env: prod}}, {name: lab, labels: {env: test}}]
---
apiVersion: cli.kyverno.io/v1alpha1
kind: UserInfo
metadata: {name: user}
roles: ["ci:deployer"]
clusterRoles: [view]
userInfo: {username: "system:serviceaccount:ci:robot", groups: ["system:serviceaccounts"]}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: web, namespace: shop, labels: {tier: web}, annotations: {team/owner: blue}}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: probe, namespace: lab}
---
apiVersion: example.com/v1
kind: Gadget
metadata: {name: tool, namespace: lab}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {env: prod}}
