{{- include "manager.requireCrds" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetq-manager
  namespace: {{ .Release.Namespace }}
  labels: {{- include "manager.labels" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetq-manager
  namespace: {{ .Release.Namespace }}
  labels: {{- include "manager.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: fleetq-manager}
  template:
    metadata:
      labels: {{- merge (include "manager.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- $checksum := dict "checksum/config" (include "manager.config" . | sha256sum) }}
      annotations: {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: fleetq-manager
      securityContext:
        runAsNonRoot: true
        {{- with .Values.runAsUser }}
        runAsUser: {{ int64 . }}
        runAsGroup: {{ int64 . }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      # A wish, so that a cluster of one node still runs every replica.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: fleetq-manager}
          matchLabelKeys: [pod-template-hash]
      {{- range $key, $value := pick .Values "affinity" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: manager
          image: {{ include "manager.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [fleetq-manager]
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - {name: RUST_LOG, value: {{ quote .Values.log.level }}}
            # Where a standby finds the leader.
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          args:
            - --config=/etc/fleetq/config.yaml
            - --log-format={{ .Values.log.format }}
            - {{ printf "--dashboard-address=%s" .Values.dashboardAddress | quote }}
            - --usage-retention-days={{ int .Values.usageRetentionDays }}
            {{- with .Values.webhookUrl }}
            - {{ printf "--webhook-url=%s" . | quote }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: 8443}
            - {name: webhook, containerPort: 9443}
          # The API server calls a pod's webhooks until the Service has dropped it.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          volumeMounts:
            - {name: config, mountPath: /etc/fleetq, readOnly: true}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: fleetq-manager}}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
