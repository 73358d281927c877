{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "insitu.name" . }}
  labels: {{- include "insitu.labels" . | nindent 4 }}
    {{- with .Values.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "insitu.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      relabelings:
        - {action: replace, targetLabel: deployment, replacement: {{ quote .Values.config.name }}}
{{- end }}
