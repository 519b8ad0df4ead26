# postbox with every extra. docs/containers.md says how to use it.
FROM python:3.11-slim

# git is for git links, and for the commit that an outcome records. procps is for agents' shells.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git openssh-client procps \
    && rm -rf /var/lib/apt/lists/*

RUN --mount=target=/source pip install --no-cache-dir "/source[all]"

# A new volume takes its owner and mode from the folder that it covers.
RUN useradd --create-home --uid 1000 postbox \
    && install -d -o postbox -g postbox -m 700 /mailbox /settings
USER postbox
WORKDIR /home/postbox
ENV POSTBOX_DIR=/mailbox XDG_CONFIG_HOME=/settings

ENTRYPOINT ["postbox"]
CMD ["--help"]
