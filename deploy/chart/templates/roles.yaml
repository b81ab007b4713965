{{- range $role := list "trainer" "scorer" "joiner" "serve" "dashboard" }}
{{- $own := get $.Values $role }}
{{- $isCalled := has $role (list "serve" "dashboard") }}
{{- $labels := dict "app.kubernetes.io/name" "stream-nb" "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/component" $role | toJson }}
{{- if $own.replicas }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels: {{ $labels }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      annotations:
        prometheus.io/scrape: {{ ne $role "dashboard" | quote }}
        prometheus.io/port: "8080"
    spec:
      # A Service called stream-nb-serve would set variables that stream-nb takes for settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $role }}
          image: {{ quote $.Values.image }}
          {{- $flag := ternary "--" "--metrics-" $isCalled }}
          {{- $listen := list (print $flag "host") "0.0.0.0" (print $flag "port") "8080" }}
          {{- $args := concat (list $role "--log-format" "json") $listen }}
          {{- range $own.args }}
          {{- /* As text, Go would write 1000000 as 1e+06. */}}
          {{- $args = append $args (ternary . (toJson .) (kindIs "string" .)) }}
          {{- end }}
          args: {{ toJson $args }}
          env:
            - {name: TMPDIR, value: /tmp}
            {{- if $.Values.config }}
            - {name: STREAM_NB_CONFIG, value: /etc/stream-nb/stream-nb.toml}
            {{- end }}
            {{- with $.Values.bootstrapServers }}
            - {name: STREAM_NB_BOOTSTRAP_SERVERS, value: {{ join "," . | quote }}}
            {{- end }}
          envFrom:
            - secretRef: {name: {{ quote $.Values.secret }}}
          ports:
            - {name: http, containerPort: 8080}
          {{- $alive := ternary "/" "/healthz" (eq $role "dashboard") }}
          startupProbe:
            httpGet: {path: {{ $alive }}, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: {{ $alive }}, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- /* The page is most needed when Kafka is away, which its /readyz would hide. */}}
          readinessProbe:
            httpGet: {path: {{ ternary "/" "/readyz" (eq $role "dashboard") }}, port: http}
            timeoutSeconds: 5
          {{- if $isCalled }}
          lifecycle:
            # Calls keep coming until every node has heard that the pod is leaving.
            preStop: {exec: {command: [sleep, "5"]}}
          {{- end }}
          resources: {{ $own.resources | default $.Values.resources | toJson }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/stream-nb, readOnly: true}
            - {name: secret, mountPath: /etc/stream-nb-secret, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: {{ include "stream-nb.config" $ }}}}
        - {name: secret, secret: {secretName: {{ quote $.Values.secret }}}}
        - {name: tmp, emptyDir: {}}
{{- if $isCalled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels: {{ $labels }}
spec:
  selector: {{ $labels }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
{{- end }}
{{- end }}
