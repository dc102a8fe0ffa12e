# A queue for hero jobs, beside the teams of ../quota. docs/hero-jobs.md explains the whole set-up.
#
# It owns nothing and may not borrow, so without a lease its jobs wait. Whoever can create Jobs in the namespace `launch`
# can submit a hero, and nobody else.

apiVersion: v1
kind: Namespace
metadata:
  name: launch # on every worker too
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: hero
spec:
  cohortName: organisation
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: launch} # unlike another label, nobody can put this on a namespace
  admissionChecksStrategy:
    admissionChecks: [{name: dispatch}]
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: training
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 0}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: hero
  namespace: launch
spec:
  clusterQueue: hero
