# The passenger example: `docker compose up`, then open http://127.0.0.1:8080/.
# The page asks for $DASHBOARD_TOKEN, which is "passengers" unless you set it.
name: stream-nb

x-stream-nb: &stream-nb
  build: .
  environment:
    STREAM_NB_BOOTSTRAP_SERVERS: kafka:19092
  depends_on:
    kafka:
      condition: service_healthy

x-server: &server
  <<: *stream-nb
  restart: unless-stopped
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
    interval: 10s
    timeout: 5s
    start_period: 60s

services:
  kafka:
    image: apache/kafka:4.2.2
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_MS: -1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  trainer:
    <<: *server
    command: [trainer, --metrics-port, "8080"]

  scorer:
    <<: *server
    command: [scorer, --metrics-port, "8080"]

  joiner:
    <<: *server
    command: [joiner, --metrics-port, "8080"]

  dashboard:
    <<: *server
    command: [dashboard, --host, 0.0.0.0, --port, "8080"]
    ports:
      - 127.0.0.1:8080:8080
    environment:
      STREAM_NB_BOOTSTRAP_SERVERS: kafka:19092
      STREAM_NB_DASHBOARD__TOKEN: ${DASHBOARD_TOKEN:-passengers}

  # These rows are learned only once. `docker compose down --volumes` starts afresh.
  seed:
    <<: *stream-nb
    command: [seed, examples/passengers.csv, --rows, "1:1000"]

  replay-unlabeled:
    <<: *stream-nb
    command: [replay, examples/passengers.csv, --rows, "1001:1316", --unlabeled, --rate, "40"]
    depends_on:
      seed:
        condition: service_completed_successfully

volumes:
  kafka:
