# For one day, the queue hero may take up to 64 GPUs from every team but serving.
apiVersion: fleetq.dev/v1alpha1
kind: QuotaLease
metadata:
  name: launch
spec:
  clusterQueue: hero
  cohort: company
  reason: launch run
  notBefore: "2026-03-02T10:30:00Z"
  notAfter: "2026-03-03T10:30:00Z"
  limits: [{flavor: gpu, resource: nvidia.com/gpu, quantity: "64"}]
  donors: [{clusterQueue: serving, weight: "0"}]
