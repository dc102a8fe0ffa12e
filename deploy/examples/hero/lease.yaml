# One week for the jobs of the queue `hero`. Write your own times before you apply it.
apiVersion: fleetq.dev/v1alpha1
kind: QuotaLease
metadata:
  name: launch
spec:
  clusterQueue: hero
  cohort: organisation
  reason: Pretraining for the launch
  notBefore: "2036-01-07T08:00:00Z"
  notAfter: "2036-01-14T08:00:00Z"
  limits:
    - {flavor: training, resource: nvidia.com/gpu, quantity: "256"}
  donors: # any other queue weighs 1
    - {clusterQueue: production, weight: "0"} # exempt
    - {clusterQueue: urgent, weight: "0"}
    - {clusterQueue: search, weight: "0.5"} # gives half the share of its quota that the others do
