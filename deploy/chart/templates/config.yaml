{{- /* Helm reads the dots in `--set-file files.mine.py=...` as nesting, so the name is joined again. */}}
{{- define "stream-nb.collect" }}
{{- range $name, $content := .files }}
{{- if kindIs "map" $content }}
{{- include "stream-nb.collect" (dict "files" $content "prefix" (print $.prefix $name ".") "into" $.into) }}
{{- else }}
{{- $_ := set $.into (print $.prefix $name) (toString $content) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "stream-nb.files" }}
{{- $all := dict }}
{{- include "stream-nb.collect" (dict "files" .Values.files "prefix" "" "into" $all) }}
{{- set $all "stream-nb.toml" .Values.config | toJson }}
{{- end }}

{{- /* Each version has a name of its own, so a pod keeps the configuration that it began with. */}}
{{- define "stream-nb.config" }}
{{- .Release.Name }}-config-{{ include "stream-nb.files" . | sha256sum | trunc 10 }}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "stream-nb.config" . }}
  labels: {app.kubernetes.io/name: stream-nb, app.kubernetes.io/instance: {{ quote .Release.Name }}}
  # Pods of the version before may outlive a rollout that fails.
  annotations: {helm.sh/resource-policy: keep}
immutable: true
data: {{ include "stream-nb.files" . }}
