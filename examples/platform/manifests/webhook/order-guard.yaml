apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: order-guard
  annotations:
    cert-manager.io/inject-ca-from: shop/order-guard
webhooks:
  - name: orders.shop.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    rules:
      - {apiGroups: [shop.example.com], apiVersions: [v1], operations: [CREATE], resources: [orders]}
    clientConfig:
      service: {namespace: shop, name: order-guard, path: /validate}
