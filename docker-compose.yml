# The whole cluster on one machine. See docs/deploy.md.
#
#   python3 -m deploy.compose_env      # writes .env, with new passwords
#   docker compose up --detach --build --scale worker=2

x-unshade: &unshade
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-s3-login: &s3-login
  AWS_ACCESS_KEY_ID: unshade
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?run python3 -m deploy.compose_env}

x-s3-client: &s3-client
  <<: *s3-login
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1

x-broker: &broker
  UNSHADE_BROKER_URL: redis://:${REDIS_PASSWORD:?run python3 -m deploy.compose_env}@redis:6379/0

x-ledger: &ledger
  UNSHADE_DATABASE_URL: postgresql://unshade:${POSTGRES_PASSWORD:?run python3 -m deploy.compose_env}@postgres/unshade

x-often: &often
  interval: 5s
  timeout: 5s
  retries: 12

services:
  # Redis has no volume: the ledger refills it.
  redis:
    image: redis:8.2.2-alpine
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run python3 -m deploy.compose_env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run python3 -m deploy.compose_env}
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      <<: *often
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
    restart: unless-stopped

  postgres:
    image: postgres:17.6-alpine
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: unshade
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run python3 -m deploy.compose_env}
    shm_size: 256m
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["ledger:/var/lib/postgresql/data"]
    healthcheck:
      <<: *often
      test: [CMD, pg_isready, --host=127.0.0.1, --username=unshade]
    restart: unless-stopped

  # SeaweedFS's master, volume server and filer ask for no login, so they listen only inside the container.
  s3:
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -s3
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=10000
      - -volume.preStopSeconds=0
    environment: *s3-login
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["objects:/data"]
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
    restart: unless-stopped

  buckets:
    <<: *unshade
    entrypoint:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        for name in {"photos", "scratch"} - {bucket["Name"] for bucket in s3.list_buckets()["Buckets"]}:
            s3.create_bucket(Bucket=name)
    environment: *s3-client
    depends_on:
      s3: {condition: service_healthy}

  worker:
    <<: *unshade
    # Each worker sees all of the machine's processors, so each takes one, and --scale sets the total.
    command: [worker, --concurrency, "${WORKER_CONCURRENCY:-1}"]
    environment:
      <<: [*s3-client, *broker, *ledger]
      UNSHADE_WEBHOOK_URL: ${UNSHADE_WEBHOOK_URL:-}
    depends_on:
      redis: {condition: service_healthy}
      postgres: {condition: service_healthy}
      buckets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, unshade, doctor, --worker]
      interval: 60s
      timeout: 20s
      start_period: 30s
    stop_grace_period: 2m
    restart: unless-stopped

  flower:
    <<: *unshade
    command: [dashboard, --address, 0.0.0.0]
    environment:
      <<: *broker
      FLOWER_BASIC_AUTH: unshade:${FLOWER_PASSWORD:?run python3 -m deploy.compose_env}
    ports: ["127.0.0.1:5555:5555"]
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]
    restart: unless-stopped

  metrics:
    <<: *unshade
    command: [metrics, --address, 0.0.0.0]
    environment: *ledger
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 9464))"]
    restart: unless-stopped

volumes:
  ledger:
  objects:
