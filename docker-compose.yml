# One machine's Kafka, Milvus and processors. Nothing asks for a password, so every port is on loopback.
name: waylog

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      CLUSTER_ID: V2F5bG9nLWNvbXBvc2UtMQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: HOST://0.0.0.0:9092,CONTAINERS://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  milvus:
    image: milvusdb/milvus:v3.0.0
    restart: unless-stopped
    command: [milvus, run, standalone]
    ports:
      - 127.0.0.1:19530:19530
    environment:
      DEPLOY_MODE: STANDALONE
      COMMON_STORAGETYPE: local
      ETCD_USE_EMBED: "true"
      ETCD_DATA_DIR: /var/lib/milvus/etcd
      ETCD_CONFIG_PATH: /milvus/configs/embedded-etcd.yaml
    configs:
      - source: etcd
        target: /milvus/configs/embedded-etcd.yaml
    volumes:
      - milvus:/var/lib/milvus
    healthcheck:
      test: [CMD, curl, --fail, "http://127.0.0.1:9091/healthz"]
      interval: 15s
      timeout: 10s
      start_period: 90s

  waylog:
    build: .
    restart: unless-stopped
    command: [run, --json]
    depends_on:
      kafka:
        condition: service_healthy
      milvus:
        condition: service_started  # The processors never wait for the index.
    ports:
      - 127.0.0.1:9464:9464
    environment:
      WAYLOG_KAFKA: kafka:19092
      WAYLOG_MILVUS: http://milvus:19530
      WAYLOG_METRICS: 0.0.0.0:9464
    volumes:
      - projections:/data
      - models:/models
    stop_grace_period: 20s
    healthcheck:
      test: [CMD, waylog, status, --scope, health-check]
      interval: 30s
      timeout: 20s
      start_period: 30s

configs:
  etcd:
    content: |
      listen-client-urls: http://127.0.0.1:2379
      advertise-client-urls: http://127.0.0.1:2379
      auto-compaction-mode: revision
      auto-compaction-retention: "1000"

volumes:
  kafka:
  milvus:
  projections:
  models:
