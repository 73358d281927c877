{{- if .Values.control.enabled }}
{{- $token := .Values.control.tokenSecret }}
{{- $args := ternary (list) (list "--token-file" "/etc/insitu-token/token") (empty $token) }}
{{- if .Values.control.readToken }}
{{- $_ := required "control.readToken needs control.tokenSecret" $token }}
{{- $args = concat $args (list "--read-token-file" "/etc/insitu-token/read-token") }}
{{- end }}
{{ include "insitu.deployment" (dict "root" . "command" "control" "own" .Values.control "args" $args "token" $token) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "insitu.name" . }}-console
  labels: {{- include "insitu.labels" . | nindent 4 }}
spec:
  # The console is needed most when the control site's brokers are away.
  publishNotReadyAddresses: true
  selector: {{- include "insitu.labels" . | nindent 4 }}
    app.kubernetes.io/component: control
  ports:
    - {name: http, port: 7470, targetPort: http}
{{- end }}
