# Build it from the Dockerfile, and push it to where your cluster can pull it.
image: stream-nb:2.0.0
imagePullSecrets: []

# One address or a list: `--set 'bootstrapServers={a:9092,b:9092}'`.
# If this is empty, the configuration's kafka.bootstrap_servers applies.
bootstrapServers: ""

# The text of stream-nb.toml: `--set-file config=stream-nb.toml`. Empty means the passenger example.
config: ""

# More files to put beside it, by name, such as a transform's module: `--set-file files.mine.py=mine.py`.
files: {}

# The name of a Secret that you have made. Each key becomes a variable, and a file in
# /etc/stream-nb-secret. `serve` and the page need the key STREAM_NB_DASHBOARD__TOKEN.
secret: stream-nb

# Each role may set `resources` of its own, and `args` to add to its command.
resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}

# With 0 replicas, a role is left out.
trainer: {replicas: 1}
scorer: {replicas: 1}
joiner: {replicas: 1}
serve: {replicas: 2}
dashboard: {replicas: 1}
