{{- if not (and .Values.config.name .Values.config.sites) }}
{{- fail "config needs a name and sites; see deploy/helm/example-values.yaml" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "insitu.name" . }}
  labels: {{- include "insitu.labels" . | nindent 4 }}
data:
  insitu.yaml: | {{- toYaml .Values.config | nindent 4 }}
  {{- with .Values.files }}{{ toYaml . | nindent 2 }}{{ end }}
