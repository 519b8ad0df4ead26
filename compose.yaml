# Model-driven agents with email as their front door. docs/containers.md says how to start them.
name: postbox

x-service: &service
  build: .
  init: true
  restart: unless-stopped
  # Running tasks get 20 seconds to finish.
  stop_grace_period: 30s

services:
  agents:
    <<: *service
    command: [agent, run, --roster, /team/agents.toml]
    env_file: team/keys.env
    volumes:
      - mailbox:/mailbox
      - agent-settings:/settings
      - ./team:/team:ro

  mail:
    <<: *service
    command: [link, sync, --watch]
    volumes:
      - mailbox:/mailbox
      # Its own, so that no agent's shell can read the mail password or the allow list.
      - link-settings:/settings

  board:
    <<: *service
    profiles: [board]
    command: [board]
    # The board listens on 127.0.0.1 only, which a published port cannot reach.
    # Docker Desktop needs "Enable host networking" for this: see docs/containers.md.
    network_mode: host
    volumes:
      - mailbox:/mailbox
      - board-settings:/settings

volumes:
  mailbox:
  agent-settings:
  link-settings:
  board-settings:
