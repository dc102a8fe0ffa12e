{{/* No version is among them, so that a release changes no role or selector. */}}
{{- define "worker.labels" -}}
app.kubernetes.io/name: fleetq-worker-shim
app.kubernetes.io/part-of: fleetq
{{- end }}

{{- define "worker.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The group and the plural of a Kind.version.group, as JSON. The plural is guessed as fleetq does. */}}
{{- define "worker.resource" -}}
{{- $parts := splitn "." 3 . }}
{{- $kind := lower $parts._0 }}
{{- $plural := printf "%ss" $kind }}
{{- if regexMatch "(s|x|z|ch|sh)$" $kind }}
{{- $plural = printf "%ses" $kind }}
{{- else if regexMatch "[^aeiou]y$" $kind }}
{{- $plural = printf "%sies" (trimSuffix "y" $kind) }}
{{- end }}
{{- dict "group" $parts._2 "plural" $plural | toJson }}
{{- end }}

{{/* Every lookup is empty under `helm template`, so kube-system tells whether there is a cluster to ask. */}}
{{- define "worker.requireCrds" -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- range list "assignments.fleetq.dev" "capacityslices.fleetq.dev" "heartbeats.fleetq.dev" }}
{{- if not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" .) }}
{{- fail (printf "the cluster lacks the CRD %s; first run: kubectl apply --server-side -f deploy/crds/worker" .) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
