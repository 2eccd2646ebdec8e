# A strategic merge patch for Argo CD's install manifests.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
        - name: precast
          image: registry.example.com/precast:0.1.0  # built from the Containerfile
          command: [/var/run/argocd/argocd-cmp-server]
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: var-files, mountPath: /var/run/argocd}
            - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
            # Not the repo-server's /tmp, which holds every other repository.
            - {name: precast-tmp, mountPath: /tmp}
      volumes:
        - name: precast-tmp
          emptyDir: {}
