apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  labels:
    app: web
    scratch: "yes"
spec:
  replicas: 2
  selector:
    matchLabels: &pods
      app: web
  template:
    metadata:
      labels: *pods
    spec:
      serviceAccountName: web
      securityContext:
        runAsUser: 1000
      containers:
        - name: web
          image: registry.example.com/web:1.8.2  # bumped by the release job
          ports: [{containerPort: 8080, name: http}]
          volumeMounts:
            - {name: config, mountPath: /etc/web}
      volumes:
        - name: config
          configMap:
            name: web
            defaultMode: 0440
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  namespace: shop
data:
  web.conf: |
    listen 8080
    greeting Grüß Gott
  cache: "on"
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: http}
