# One pod speaks for the whole cluster, and goes on while there is no worker.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: unshade-metrics
spec:
  replicas: 1
  selector:
    matchLabels: {app: unshade-metrics}
  template:
    metadata:
      labels: {app: unshade-metrics}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: metrics
          image: unshade
          args: [metrics, --address, 0.0.0.0]
          env:
            - name: UNSHADE_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: unshade, key: UNSHADE_DATABASE_URL}
          ports:
            - {name: metrics, containerPort: 9464}
          readinessProbe:
            tcpSocket: {port: metrics}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: unshade-metrics
spec:
  selector: {app: unshade-metrics}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
