{{- if .Values.queuePolicy.create }}
apiVersion: fleetq.dev/v1alpha1
kind: QueuePolicy
metadata:
  name: default
  labels: {{- include "manager.labels" . | nindent 4 }}
spec: {{- toYaml .Values.queuePolicy.spec | nindent 2 }}
{{- end }}
