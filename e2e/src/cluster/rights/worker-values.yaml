# The lab's values for the chart fleetq-worker. Only their effect on the roles counts.
externalKinds: [Trial.v1.lab.fleetq.dev]
checkSecrets: true
createNamespaces: true
dispatcher: {insight: true}
