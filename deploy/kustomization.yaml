# kubectl apply --kustomize deploy. Kafka, Redis and the secret are yours to provide: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/deployment.yaml
  - kubernetes/service.yaml
  - kubernetes/disruption-budget.yaml
images:
  - name: streamproc
    newName: streamproc  # where you pushed the image
    newTag: 0.1.0
# The map's name carries a hash of these files, so changing one rolls the workers.
configMapGenerator:
  - name: streamproc-pipeline
    files:
      - pipeline/pipeline.yaml
      - pipeline/schema.yaml
