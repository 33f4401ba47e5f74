apiVersion: apps/v1
kind: Deployment
metadata:
  name: unshade-worker
spec:
  # KEDA sets the number of replicas.
  selector:
    matchLabels: {app: unshade-worker}
  template:
    metadata:
      labels: {app: unshade-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Time to finish the photos in hand. Any that a kill cuts short go back to the other workers.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      # Numba reads the image's compiled kernels only from a folder that it could write to.
      initContainers:
        - name: kernels
          image: unshade
          command: [cp, -R, /var/cache/unshade/., /kernels]
          resources: &resources
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kernels, mountPath: /kernels}
      containers:
        - name: worker
          image: unshade
          args: [worker, --concurrency, "2"]
          envFrom:
            - secretRef: {name: unshade}
          resources: *resources
          securityContext: *confined
          # No liveness probe: a worker outlasts an outage of the ledger, and a restart would not shorten one.
          readinessProbe:
            exec:
              command: [unshade, doctor, --worker]
            initialDelaySeconds: 5
            periodSeconds: 60
            timeoutSeconds: 20
          volumeMounts:
            - {name: kernels, mountPath: /var/cache/unshade}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: kernels, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
