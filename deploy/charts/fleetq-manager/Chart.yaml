apiVersion: v2
name: fleetq-manager
description: The manager of fleetq, one queue for GPU jobs across many Kubernetes clusters
type: application
version: 0.1.0
appVersion: 0.1.0
