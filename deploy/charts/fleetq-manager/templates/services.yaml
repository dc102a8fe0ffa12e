apiVersion: v1
kind: Service
metadata:
  name: {{ dig "internalCertManagement" "webhookServiceName" "" .Values.config | default "kueue-webhook-service" }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "manager.labels" . | nindent 4 }}
spec:
  selector: {app.kubernetes.io/name: fleetq-manager}
  ports: [{name: webhook, port: 443, targetPort: webhook}]
---
apiVersion: v1
kind: Service
metadata:
  name: fleetq-manager-metrics
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (include "manager.labels" . | fromYaml) .Values.metrics.serviceLabels | toYaml | nindent 4 }}
  {{- with .Values.metrics.serviceAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # Headless, since only the leader has the fleet's series and so every replica must be scraped.
  clusterIP: None
  selector: {app.kubernetes.io/name: fleetq-manager}
  ports: [{name: metrics, port: 8443, targetPort: metrics, appProtocol: http}]
