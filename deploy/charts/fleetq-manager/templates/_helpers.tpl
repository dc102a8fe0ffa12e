{{/* No version is among them, so that a release changes no role or selector. */}}
{{- define "manager.labels" -}}
app.kubernetes.io/name: fleetq-manager
app.kubernetes.io/part-of: fleetq
{{- end }}

{{- define "manager.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The group and the plural of a Kind.version.group, as JSON. The plural is guessed as fleetq does. */}}
{{- define "manager.resource" -}}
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
{{- define "manager.requireCrds" -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- range list "workloads.kueue.x-k8s.io" "queuepolicies.fleetq.dev" "quotaleases.fleetq.dev" "usagereports.fleetq.dev" "workerpolicies.fleetq.dev" }}
{{- if not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" .) }}
{{- fail (printf "the cluster lacks the CRD %s; first run: kubectl apply --server-side -f deploy/crds/manager" .) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The Configuration, with externalKinds in it. */}}
{{- define "manager.config" -}}
{{- $config := deepCopy .Values.config }}
{{- range list $config.namespace (dig "leaderElection" "resourceNamespace" "" $config) }}
{{- if and . (ne . $.Release.Namespace) }}
{{- fail (printf "config names the namespace %s, but the manager has its rights in %s; remove that key, or install there" . $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- $frameworks := dig "multiKueue" "externalFrameworks" list $config | default list }}
{{- range .Values.externalKinds }}
{{- $frameworks = append $frameworks (dict "name" .) }}
{{- end }}
{{- if $frameworks }}
{{- $_ := set $config "multiKueue" (set ($config.multiKueue | default dict) "externalFrameworks" (uniq $frameworks)) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* The plurals of the kinds of job, by group, as JSON. */}}
{{- define "manager.jobKinds" -}}
{{- $kinds := dict
  "" (list "pods")
  "batch" (list "jobs")
  "jobset.x-k8s.io" (list "jobsets")
  "kubeflow.org" (list "jaxjobs" "mpijobs" "paddlejobs" "pytorchjobs" "tfjobs" "xgboostjobs")
  "leaderworkerset.x-k8s.io" (list "leaderworkersets")
  "ray.io" (list "rayjobs")
  "trainer.kubeflow.org" (list "trainjobs")
  "workload.codeflare.dev" (list "appwrappers")
}}
{{- range include "manager.config" . | fromYaml | dig "multiKueue" "externalFrameworks" list }}
{{- $own := include "manager.resource" .name | fromJson }}
{{- $_ := set $kinds $own.group (append (get $kinds $own.group | default list) $own.plural) }}
{{- end }}
{{- toJson $kinds }}
{{- end }}
