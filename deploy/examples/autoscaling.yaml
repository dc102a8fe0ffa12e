# Lets worker2 of fleet.yaml grow to 256 GPUs when no cluster has room. Apply it to the manager cluster.
# The worker needs a cluster autoscaler that serves ProvisioningRequests: see docs/autoscaling.md.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ProvisioningRequestConfig
metadata:
  name: atomic
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  parameters: {ValidUntilSeconds: "1200"}
  managedResources: [nvidia.com/gpu]
  retryStrategy: {backoffLimitCount: 5, backoffBaseSeconds: 60, backoffMaxSeconds: 1800}
---
apiVersion: fleetq.dev/v1alpha1
kind: WorkerPolicy
metadata:
  name: worker2 # as its MultiKueueCluster
spec:
  cost: 10
  autoscaling:
    provisioningRequestConfig: atomic
    timeout: 30m
    limits:
      - {flavor: gpu, resource: nvidia.com/gpu, quantity: "256"}
