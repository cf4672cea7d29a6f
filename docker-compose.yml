# Run `infra/new-env.sh DOMAIN` once, then `docker compose up -d`. See docs/operations.md.
name: carelens

x-carelens: &carelens
  image: carelens:0.3.0
  # Only `migrate` builds it, because parallel builds of one tag fail.
  pull_policy: never
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  volumes: [compiled:/var/cache/numba, erased:/var/lib/carelens/erased]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  networks: [inner, outer]
  environment:
    CARELENS_DATABASE_URL: postgresql://carelens:${POSTGRES_PASSWORD:?run infra/new-env.sh}@postgres:5432/carelens
    CARELENS_BROKER_URL: redis://:${REDIS_PASSWORD:?run infra/new-env.sh}@redis:6379/0
    CARELENS_PUBLIC_URL: https://${CARELENS_DOMAIN:?run infra/new-env.sh}
    CARELENS_METRICS_TOKEN: ${CARELENS_METRICS_TOKEN:?run infra/new-env.sh}
    CARELENS_SECRET_KEY: ${CARELENS_SECRET_KEY:?run infra/new-env.sh}
    CARELENS_ERASURE_LOG: /var/lib/carelens/erased
    CARELENS_SAMPLE_STORE_URL: ${CARELENS_SAMPLE_STORE_URL:-}
    CARELENS_SMTP_URL: ${CARELENS_SMTP_URL:-}
    CARELENS_MAIL_FROM: ${CARELENS_MAIL_FROM:-}
    CARELENS_WEBHOOK_NETWORKS: ${CARELENS_WEBHOOK_NETWORKS:-}
    CARELENS_LOG_LEVEL: INFO
    # Only the proxy can reach these services, so what it says of the client is true.
    FORWARDED_ALLOW_IPS: "*"
    OMP_NUM_THREADS: "1"
  depends_on:
    migrate: {condition: service_completed_successfully}

x-checked: &checked {interval: 30s, timeout: 20s, retries: 3, start_period: 60s}

services:
  proxy:
    image: caddy:2.11.2-alpine
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    networks: [outer]
    environment:
      SITE: ${CARELENS_DOMAIN:?run infra/new-env.sh}
      WEB: web:8000
      INGEST: ingest:8001
      HTTP_PORT: "80"
      CHECK_PORT: "2020"
    volumes:
      - ./infra/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:2020"]
    depends_on:
      web: {condition: service_healthy}
      ingest: {condition: service_healthy}

  web:
    <<: *carelens
    command: [carelens, run, web, --host, 0.0.0.0, --port, "8000"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/healthz').raise_for_status()"]

  ingest:
    <<: *carelens
    command: [carelens, run, ingest, --host, 0.0.0.0, --port, "8001"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8001/healthz').raise_for_status()"]

  scoring:
    <<: *carelens
    command: [carelens, run, worker, scoring]
    healthcheck: {<<: *checked, test: [CMD, carelens, run, check, scoring]}

  training:
    <<: *carelens
    command: [carelens, run, worker, training]
    healthcheck: {<<: *checked, test: [CMD, carelens, run, check, training]}

  delivery:
    <<: *carelens
    command: [carelens, run, worker, delivery]
    healthcheck: {<<: *checked, test: [CMD, carelens, run, check, delivery]}

  scheduler:
    <<: *carelens
    command: [carelens, run, scheduler]
    healthcheck: {<<: *checked, test: [CMD, carelens, run, check, scheduler]}

  migrate:
    <<: *carelens
    build:
      context: .
      dockerfile: infra/Dockerfile
    command: [carelens, run, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:18.6-alpine
    # Each `web` or `ingest` opens up to 50 connections, and each other service 5.
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb  # Parallel queries exhaust Docker's 64 MB.
    restart: unless-stopped
    networks: [inner]
    environment:
      POSTGRES_USER: carelens
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run infra/new-env.sh}
    volumes: [database:/var/lib/postgresql]
    healthcheck:
      <<: *checked
      interval: 5s
      # Over TCP, which is closed while the image sets up a new database.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, carelens]

  # Holds only hints that a job is due, so it keeps nothing on disk.
  redis:
    image: redis:8.8.0-alpine
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run infra/new-env.sh}"]
    restart: unless-stopped
    networks: [inner]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run infra/new-env.sh}
    healthcheck: {<<: *checked, test: [CMD, redis-cli, ping]}

networks:
  inner: {internal: true}
  outer: {}

volumes:
  certificates: {}
  compiled: {}  # So that a restarted worker need not compile again. It may be deleted.
  erased: {}  # The ids of erased people, which `carelens restore` erases again.
  # A new major version of PostgreSQL needs a new volume. See docs/operations.md.
  database:
    name: ${POSTGRES_VOLUME:-${COMPOSE_PROJECT_NAME}_database}
