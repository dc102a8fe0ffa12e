apiVersion: v1
kind: ConfigMap
metadata:
  name: fleetq-manager
  namespace: {{ .Release.Namespace }}
  labels: {{- include "manager.labels" . | nindent 4 }}
data:
  config.yaml: | {{- include "manager.config" . | nindent 4 }}
