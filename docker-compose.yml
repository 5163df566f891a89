# docs/deployment.md lists the variables to set. Add `--profile gpu` for a GPU worker.
name: readroom

x-readroom: &readroom
  build:
    context: .
    dockerfile: platform/deploy/Dockerfile
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  volumes: [home:/var/lib/readroom]
  environment:
    READROOM_PUBLIC_URL: ${READROOM_PUBLIC_URL:?such as https://readroom.example.org}
    READROOM_SECRET_KEY: ${READROOM_SECRET_KEY:?at least 50 random characters}
    READROOM_TIME_ZONE: ${READROOM_TIME_ZONE:-UTC}
    READROOM_LIVE_ADDRESS: live:8001
    DATABASE_URL: postgres://readroom:${POSTGRES_PASSWORD:?letters and digits}@postgres:5432/readroom
    CELERY_BROKER_URL: redis://:${REDIS_PASSWORD:?letters and digits}@redis:6379/0
    FORWARDED_ALLOW_IPS: "*" # only the proxy can reach the web process
    READROOM_S3_BUCKET:
    READROOM_S3_PROXY:
    AWS_ENDPOINT_URL:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_DEFAULT_REGION:
  depends_on:
    web: { condition: service_healthy } # it migrates the database

x-every-half-minute: &often
  interval: 30s
  timeout: 20s
  start_period: 2m

x-worker: &worker
  <<: *readroom
  healthcheck: { <<: *often, test: [CMD, readroom, worker, --check] }

services:
  proxy:
    image: nginxinc/nginx-unprivileged:stable-alpine
    restart: unless-stopped
    ports: ["${READROOM_HTTPS_PORT:-443}:8443"]
    volumes: [./platform/deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro]
    secrets: [tls_certificate, tls_key]
    depends_on:
      web: { condition: service_healthy, restart: true }
    healthcheck: { <<: *often, test: [CMD, curl, -fsk, "https://127.0.0.1:8443/health/"] }

  web:
    <<: *readroom
    command: [readroom, serve, --no-worker, --host, 0.0.0.0, --port, "8000"]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      <<: *often
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/health/")

  live:
    <<: *readroom
    command: [readroom, live, --host, 0.0.0.0, --port, "8001"]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, 'import socket; socket.create_connection(("127.0.0.1", 8001))']

  worker-short:
    <<: *worker
    command: [readroom, worker, --queue, short]

  worker-cpu:
    <<: *worker
    command: [readroom, worker, --queue, compute]

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      dockerfile: platform/deploy/Dockerfile
      args: { EXTRAS: "server,train,gpu" }
    command: [readroom, worker, --gpu, "0"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  postgres:
    image: postgres:17
    restart: unless-stopped
    user: postgres
    shm_size: 256mb
    environment:
      POSTGRES_USER: readroom
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?letters and digits}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck: { <<: *often, test: [CMD, pg_isready, -h, 127.0.0.1, -U, readroom] }

  redis: # it keeps nothing: jobs are in the database, and workers send lost messages again
    image: redis:7
    restart: unless-stopped
    user: redis
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?letters and digits}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?letters and digits}
    healthcheck: { <<: *often, test: [CMD-SHELL, redis-cli ping | grep -q PONG] }

volumes:
  home:
  database:

secrets:
  tls_certificate:
    file: ${READROOM_TLS_CERTIFICATE:?the path of a PEM certificate chain}
  tls_key:
    file: ${READROOM_TLS_KEY:?the path of its PEM key}
