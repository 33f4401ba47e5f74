# Workers that scale on the backlog, Flower and metrics. They need KEDA, and a Secret named unshade: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, scaler.yaml, dashboard.yaml, metrics.yaml]
images:
  - name: unshade
    newName: registry.example.com/unshade # where you pushed the image
    newTag: 0.3.0
