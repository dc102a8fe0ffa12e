# The lab's values for the chart fleetq-manager. Only their effect on the roles counts.
webhookUrl: https://127.0.0.1:9443
externalKinds: [Trial.v1.lab.fleetq.dev]
