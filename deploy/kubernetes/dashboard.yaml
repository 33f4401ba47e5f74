apiVersion: apps/v1
kind: Deployment
metadata:
  name: unshade-dashboard
spec:
  replicas: 1
  selector:
    matchLabels: {app: unshade-dashboard}
  template:
    metadata:
      labels: {app: unshade-dashboard}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: flower
          image: unshade
          args: [dashboard, --address, 0.0.0.0]
          env:
            - name: UNSHADE_BROKER_URL
              valueFrom:
                secretKeyRef: {name: unshade, key: UNSHADE_BROKER_URL}
            - name: FLOWER_BASIC_AUTH
              valueFrom:
                secretKeyRef: {name: unshade, key: FLOWER_BASIC_AUTH}
          ports:
            - {name: http, containerPort: 5555}
          readinessProbe:
            httpGet: {path: /healthcheck, port: http}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: unshade-dashboard
spec:
  selector: {app: unshade-dashboard}
  ports:
    - {name: http, port: 5555, targetPort: http}
