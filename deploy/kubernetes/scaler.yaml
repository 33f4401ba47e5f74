# Redis holds only a few seconds of work, so the queue's length says nothing. The ledger's view `backlog` counts the
# photos that running jobs have left, and at least one for a job that is still being listed. Paused jobs count nothing.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: unshade-worker
spec:
  scaleTargetRef:
    name: unshade-worker
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 10
  cooldownPeriod: 120
  triggers:
    - type: postgresql
      metadata:
        query: SELECT photos FROM backlog
        targetQueryValue: "1000" # photos for each worker
        activationTargetQueryValue: "0"
      authenticationRef:
        name: unshade-ledger
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: unshade-ledger
spec:
  secretTargetRef:
    - {parameter: connection, name: unshade, key: UNSHADE_DATABASE_URL}
