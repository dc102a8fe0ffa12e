apiVersion: v2
name: fleetq-worker
description: The shim that runs the jobs of fleetq on a worker cluster
type: application
version: 0.1.0
appVersion: 0.1.0
