apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-config
data: {{ merge (dict "stream-nb.toml" .Values.config) .Values.files | toJson }}
