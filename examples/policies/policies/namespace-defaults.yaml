apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: namespace-defaults
spec:
  rules:
    - name: cost-centre
      match:
        any:
          - resources: {kinds: [Namespace]}
      mutate:
        patchStrategicMerge:
          metadata:
            labels:
              +(cost-centre): shared
    - name: deny-ingress
      match:
        any:
          - resources: {kinds: [Namespace]}
      generate:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        name: deny-ingress
        namespace: "{{ request.object.metadata.name }}"
        data:
          spec:
            podSelector: {}
            policyTypes: [Ingress]
