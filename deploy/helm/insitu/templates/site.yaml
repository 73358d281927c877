{{- $site := toString .Values.site.name }}
{{- $sites := .Values.config.sites | default dict }}
{{- if and $sites (not (hasKey $sites (splitList "." $site | first))) }}
{{- fail (printf "site.name is %q; give one of config.sites: %s" $site (keys $sites | sortAlpha | join ", ")) }}
{{- end }}
{{ include "insitu.deployment" (dict "root" . "command" "site" "own" .Values.site "args" (list "--site" $site)) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "insitu.name" . }}-site
  labels: {{- include "insitu.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "insitu.labels" . | nindent 6 }}
      app.kubernetes.io/component: site
