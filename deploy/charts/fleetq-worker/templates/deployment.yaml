{{- include "worker.requireCrds" . -}}
{{- if and .Values.allowNamespaces .Values.denyNamespaces }}
{{- fail "set allowNamespaces or denyNamespaces, not both" }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetq-worker-shim
  namespace: {{ .Release.Namespace }}
  labels: {{- include "worker.labels" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetq-worker-shim
  namespace: {{ .Release.Namespace }}
  labels: {{- include "worker.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: fleetq-worker-shim}
  template:
    metadata:
      labels: {{- merge (include "worker.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: fleetq-worker-shim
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
            matchLabels: {app.kubernetes.io/name: fleetq-worker-shim}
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
        - name: shim
          image: {{ include "worker.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [fleetq-worker-shim]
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
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          args:
            - --namespace={{ .Release.Namespace }}
            - --log-format={{ .Values.log.format }}
            {{- range $key, $list := pick .Values "allowKinds" "externalKinds" "allowNamespaces" "denyNamespaces" }}
            {{- if $list }}
            - --{{ kebabcase $key }}={{ join "," $list }}
            {{- end }}
            {{- end }}
            {{- if .Values.createNamespaces }}
            - --create-namespaces
            {{- end }}
            {{- with .Values.prometheusUrl }}
            - {{ printf "--prometheus-url=%s" . | quote }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8081}
          {{- with .Values.extraVolumeMounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
      {{- with .Values.extraVolumes }}
      volumes: {{ toJson . }}
      {{- end }}
