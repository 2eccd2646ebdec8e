# Objects whose view in admission is recorded in defaults.txt. The policy leaves out what a server allocates.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              mode: {type: string, default: safe}
              tags: {type: array, items: {type: string}}
              limits: {type: object, default: {}, properties: {size: {type: integer, default: 3}}}
              parts: {type: array, items: {type: object, properties: {count: {type: integer, default: 1}}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: quiet}, automountServiceAccountToken: false}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: show}
spec:
  matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: ["*"]}]}
  variables:
  - name: allocated
    expression: "['clusterIP', 'clusterIPs', 'ipFamilies', 'ipFamilyPolicy', 'priority', 'preemptionPolicy']"
  - name: view
    expression: >-
      object.transformMap(k, v, !(k in ['status', 'apiVersion', 'kind']),
        k == 'metadata' ? v.?labels.orValue({}) :
        k == 'spec' ? dyn(v.transformMap(j, w, !(j in variables.allocated), w)) : v)
  validations:
  - expression: "false"
    messageExpression: "'%s'.format([variables.view]).replace('\"', '')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: show}
spec: {policyName: show, validationActions: [Deny]}
---
apiVersion: v1
kind: Pod
metadata: {name: pod, labels: {}, annotations: {container.apparmor.security.beta.kubernetes.io/a: runtime/default}}
spec:
  hostNetwork: true
  hostPID: false
  serviceAccount: default
  nodeSelector: {}
  initContainers: [{name: i, image: "x:1", ports: [{containerPort: 81}]}]
  containers:
  - name: a
    image: nginx
    args: []
    env: [{name: A, value: ""}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]
    ports: [{containerPort: 80}]
    resources: {limits: {cpu: 0.5, memory: "1024Mi"}, requests: {memory: 1000000}}
    livenessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0}
    readinessProbe: {grpc: {port: 80}}
    lifecycle: {preStop: {httpGet: {port: 80}}}
    volumeMounts: [{name: a, mountPath: "/a", readOnly: false}]
    securityContext: {privileged: false, runAsUser: 0}
  volumes:
  - {name: a}
  - {name: b, secret: {secretName: s}}
  - {name: c, configMap: {name: s}}
  - {name: d, hostPath: {path: "/s"}}
  - {name: e, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}
  - {name: f, projected: {sources: [{serviceAccountToken: {path: t}}]}}
  - {name: g, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "1Gi"}}}}}}
  - {name: h, emptyDir: {sizeLimit: "1024Mi"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: deployment}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: "n:1"}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemonset}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: "n:1"}]}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: replicaset}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: "n:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: statefulset}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: "n:1"}]}}
  volumeClaimTemplates:
  - metadata: {name: d}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "1Gi"}}}
    apiVersion: v1
    kind: PersistentVolumeClaim
    status: {phase: Pending}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: replicationcontroller}
spec:
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: "n:1"}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: job}
spec:
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: "n:1"}], restartPolicy: Never}}
  manualSelector: true
  selector: {matchLabels: {a: b}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: cronjob}
spec:
  schedule: "* * * * *"
  jobTemplate: {spec: {template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: "n:1"}], restartPolicy: Never}}}}
---
apiVersion: v1
kind: Service
metadata: {name: service-plain}
spec:
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: service-loadbalancer}
spec:
  type: LoadBalancer
  sessionAffinity: ClientIP
  ports: [{port: 80, nodePort: 30001}]
---
apiVersion: v1
kind: Service
metadata: {name: service-externalname}
spec:
  type: ExternalName
  externalName: a.b
---
apiVersion: v1
kind: Namespace
metadata: {name: namespace}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: serviceaccount}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: persistentvolumeclaim}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: "1Gi"}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: persistentvolume}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: "1Gi"}
  hostPath: {path: "/a"}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limitrange}
spec:
  limits: [{type: Container, max: {cpu: 1}}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: resourcequota}
spec:
  hard: {cpu: 1}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: networkpolicy}
spec:
  egress: [{ports: [{port: 1}]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: ingress}
spec:
  defaultBackend: {service: {name: a, port: {number: 1}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: horizontalpodautoscaler}
spec:
  maxReplicas: 2
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: poddisruptionbudget}
spec:
  minAvailable: 1
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: rolebinding}
roleRef: {kind: Role, name: a}
subjects: [{kind: User, name: a}, {kind: ServiceAccount, name: a}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: storageclass}
provisioner: a
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: priorityclass}
value: 1
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: mutatingwebhookconfiguration}
webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: b}}, rules: [{apiGroups: [x], apiVersions: [v1], operations: [CREATE], resources: ["y"]}]}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: as.x.io}
spec:
  group: x.io
  scope: Cluster
  names: {kind: A, plural: as}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: pod-without-token}
spec:
  serviceAccountName: quiet
  tolerations: [{operator: Exists}]
  containers:
  - {name: a, image: "localhost:5000/a@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}
  - {name: b, image: "localhost:5000/b"}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: widget}
spec:
  mode: null
  parts: [{}, {count: 5}]
  tags: []
