# In this folder: `docker compose run --rm sayso setup`, then `docker compose up -d`.
name: sayso

services:
  sayso:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    stop_grace_period: 15s
    volumes:
      - home:/data
    read_only: true
    tmpfs:
      - /tmp:size=256m
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 768m
    pids_limit: 1024
    logging:
      driver: local

volumes:
  home:
