# The self-hosted stack on one Linux machine. See docs/deployment.md.
# WebRTC and SIP need the host's network, so everything private binds loopback instead.

x-service: &service
  network_mode: host
  restart: unless-stopped

x-roadside: &roadside
  <<: *service
  build: .
  env_file: .env
  environment:
    DATABASE_URL: postgresql://roadside:${POSTGRES_PASSWORD:?}@127.0.0.1/roadside
    LIVEKIT_URL: ws://127.0.0.1:7880
    ROADSIDE_LIVEKIT_PUBLIC_URL: wss://${LIVEKIT_DOMAIN:?}
    ROADSIDE_PUBLIC_ORIGIN: https://${WEB_DOMAIN:?}
    ROADSIDE_HEALTH_PORT: "0" # any free port, since the workers share a network
    ROADSIDE_SERVICE_AREA: ${ROADSIDE_SERVICE_AREA:+/service_area.toml}
  volumes:
    # The spool of call events, which must outlive a container.
    - state:/home/roadside/.local/state/roadside-dispatch
    # The host's file that .env names. With none, the example is mounted and not read.
    - type: bind
      source: ${ROADSIDE_SERVICE_AREA:-./examples/service_area.toml}
      target: /service_area.toml
      read_only: true
      bind: {create_host_path: false}
  depends_on:
    postgres:
      condition: service_healthy
    livekit:
      condition: service_started

services:
  web:
    <<: *roadside
    command: serve

  worker:
    <<: *roadside
    command: start
    stop_grace_period: 30m # calls in progress finish first

  postgres:
    <<: *service
    image: postgres:17
    command: -c listen_addresses=127.0.0.1
    environment:
      POSTGRES_USER: roadside
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      # The image would otherwise trust every connection from loopback.
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username roadside
      interval: 2s
      retries: 30

  redis:
    <<: *service
    image: redis:7
    # LiveKit keeps the SIP trunks and dispatch rules here.
    command: --bind 127.0.0.1 --appendonly yes
    volumes:
      - redis:/data

  livekit:
    <<: *service
    image: livekit/livekit-server:v1.14.1
    depends_on: [redis]
    environment:
      LIVEKIT_KEYS: "${LIVEKIT_API_KEY:?}: ${LIVEKIT_API_SECRET:?}"
      LIVEKIT_CONFIG: |
        port: 7880
        bind_addresses: [127.0.0.1]
        redis: {address: "127.0.0.1:6379"}
        rtc: {node_ip: "${PUBLIC_IP:?}", use_external_ip: false, tcp_port: 7881, udp_port: 7882}
        # Its own STUN and TURN. With none, callers would be sent to Google's and Twilio's.
        turn: {enabled: true, udp_port: 3478}

  sip:
    <<: *service
    # Before v1.12.0, it drops some key presses and reports an abandoned transfer as a success.
    image: livekit/sip:v1.30.0
    profiles: [phone]
    depends_on: [redis, livekit]
    environment:
      SIP_CONFIG_BODY: |
        api_key: "${LIVEKIT_API_KEY:?}"
        api_secret: "${LIVEKIT_API_SECRET:?}"
        ws_url: ws://127.0.0.1:7880
        redis: {address: "127.0.0.1:6379"}
        sip_port: 5060
        rtp_port: 10000-20000
        nat_1_to_1_ip: "${PUBLIC_IP:?}"
        hide_inbound_port: true

  proxy:
    <<: *service
    image: caddy:2
    configs:
      - source: caddyfile
        target: /etc/caddy/Caddyfile
    volumes:
      - certificates:/data

configs:
  caddyfile:
    content: |
      ${WEB_DOMAIN:?} {
        reverse_proxy 127.0.0.1:8000
      }
      ${LIVEKIT_DOMAIN:?} {
        reverse_proxy 127.0.0.1:7880
      }

volumes:
  state:
  postgres:
  redis:
  certificates:
