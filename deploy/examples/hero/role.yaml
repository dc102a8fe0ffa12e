# Whoever holds this role can evict any job in any cohort, and sees other teams' jobs in a plan. Bind it to few:
#
#   kubectl create clusterrolebinding fleetq-lease-granter --clusterrole fleetq-lease-granter --group capacity-council
#
# It lacks `delete`, so that an ended lease stays as a record.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-lease-granter
rules:
  - {apiGroups: [fleetq.dev], resources: [quotaleases], verbs: [get, list, watch, create, update, patch]}
  # For the donors' nominal quota in `describe` and `plan`.
  - {apiGroups: [kueue.x-k8s.io], resources: [clusterqueues, cohorts], verbs: [list]}
