---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: check}
spec:
  background: false
  rules:
    - name: existence
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {message: One part must be big, pattern: {spec: {^(parts): [{size: ">=1Gi"}]}}}
    - name: existence-of-two
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {pattern: {spec: {^(parts): [{name: a}, {name: b}]}}}
    - name: global
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {pattern: {spec: {parts: [{<(name): b}], count: ">5"}}}
    - name: negation
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {message: No flags., pattern: {spec: {X(flags): "null"}}}
    - name: condition
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {pattern: {spec: {parts: [{(name): b, size: 1Mi-1Gi}]}}}
    - name: missing-anchor-key
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {pattern: {spec: {^(none): [{a: b}], count: 99}}}
    - name: star
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {pattern: {spec: {flags: "*"}}}
    - name: wildcard-key
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {pattern: {metadata: {labels: {"team/*": "b*"}}}}
    - name: reference
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {pattern: {spec: {parts: [{name: "?*", =(limit): "$(>=./../size)", size: "<=1Gi"}]}}}
    - name: computed-pattern
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {pattern: {metadata: {name: "{{request.object.spec.parts[0].name}}*"}}}
    - name: computed-key
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {pattern: {metadata: {labels: {"team/{{request.object.spec.parts[0].name}}": "?*"}}}}
    - name: any-pattern
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {message: "Not {{request.object.metadata.name}}", anyPattern: [{spec: {count: 7}}, {spec: {flags: [x]}}]}
    - name: condition-messages
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate:
        message: Refused
        deny:
          conditions:
            any: [{key: 1, operator: Equals, value: 2, message: one}, {key: "{{request.object.spec.count}}", operator: GreaterThan, value: 2, message: two}]
            all: [{key: a, operator: AnyIn, value: [a], message: "three {{request.namespace}}"}]
    - name: empty-any
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {deny: {conditions: {any: []}}}
    - name: missing-key
      match: {any: [{resources: {kinds: [Widget]}}]}
      preconditions: {all: [{key: "{{request.object.spec.flags}}", operator: NotEquals, value: []}]}
      validate: {deny: {}}
    - name: nested-placeholders
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {message: "{{ request.object.spec.{{request.object.spec.field}} }} \\{{ kept }} {{ request.object.spec.parts[].name }}", deny: {}}
    - name: rescan
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {message: "deep {{request.object.spec.note}}, shallow {{- request.object.spec.note}}", deny: {}}
    - name: variables
      match: {any: [{resources: {kinds: [Widget]}}]}
      context:
        - {name: size, variable: {jmesPath: request.object.spec.count}}
        - {name: size, variable: {jmesPath: "multiply(size, `2`)"}}
        - {name: flag, variable: {jmesPath: "request.object.spec.flags[0]", default: none}}
        - {name: picked, variable: {value: {count: "{{size}}"}, jmesPath: "{{request.object.spec.field}}", default: 0}}
        - {name: unused, variable: {jmesPath: request.object.none}}
      validate: {message: "{{size}} {{flag}} {{picked}}", deny: {}}
    - name: null-variable
      match: {any: [{resources: {kinds: [Widget]}}]}
      context: [{name: flags, variable: {jmesPath: request.object.spec.flags}}]
      validate: {deny: {conditions: [{key: "{{ flags || 'none' }}", operator: Equals, value: none}]}}
    - name: shallow-first
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {message: "shallow {{- request.object.spec.note}}, deep {{request.object.spec.note}}", deny: {}}
    - name: nested-foreach
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate:
        foreach:
          - list: request.object.spec.parts
            foreach: [{list: element.ports, deny: {conditions: [{key: "{{element}}", operator: AnyIn, value: 400-500, message: "{{element0.name}}[{{elementIndex0}}] has {{element1}} at {{elementIndex}}"}]}}]
    - name: element-scope
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {foreach: [{list: request.object.spec.parts, elementScope: false, pattern: {metadata: {name: "{{element.name}}*"}}}]}
    - name: element-pattern
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {foreach: [{list: request.object.spec.parts, preconditions: {all: [{key: "{{elementIndex}}", operator: Equals, value: 1}]}, pattern: {name: c}}]}
    - name: error-on-first-element
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {foreach: [{list: request.object.spec.parts, deny: {conditions: [{key: "{{element.limit}}", operator: Equals, value: 0}]}}]}
    - name: mocked
      match: {any: [{resources: {kinds: [Widget]}}]}
      context: [{name: settings, configMap: {name: settings, namespace: shop}}]
      validate: {message: "{{settings.data.mode}}", deny: {}}
    - name: assertion
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {assert: {object: {spec: {(length(parts) > `0`): true, ~.parts: {"(length(name))": 1}}}}}
---
apiVersion: cli.kyverno.io/v1alpha1
kind: Values
metadata: {name: values}
policies: [{name: check, rules: [{name: mocked, values: {settings.data.mode: strict}}]}]
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: alpha, namespace: shop, labels: {team/a: blue}}
spec:
  count: 3
  field: count
  note: "{{request.object.kind}}"
  parts: [{name: a, size: 2Gi, ports: [80]}, {name: b, size: 512Mi, limit: 2Gi, ports: [80, 443]}]
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: other, namespace: shop, labels: {team/c: red}}
spec: {count: 7, field: note, note: plain, flags: [x], parts: [{name: c, size: 1Mi}]}
