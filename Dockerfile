# One image for the web server and the workers. See docs/deployment.md.
FROM python:3.14-slim-trixie AS build
RUN pip install --no-cache-dir uv && uv venv /venv
COPY . /source
# Run from here, uv reads the tested versions from pyproject.toml's constraint-dependencies.
WORKDIR /source
# `--build-arg EXTRAS=[cloud]` adds LiveKit Cloud's noise cancellation.
ARG EXTRAS=""
RUN uv pip install --python /venv --no-cache --compile-bytecode ".${EXTRAS}"

# Only provides npm's configured registry URL; Node is not in the final image.
FROM node:26-slim AS npm
ARG NPM_CONFIG_REGISTRY
RUN npm config get registry > /registry

FROM python:3.14-slim-trixie
# `roadside backup` runs pg_dump, which must be no older than the server in compose.yaml.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-client-17 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home roadside
COPY --from=build /venv /venv
ENV PATH=/venv/bin:$PATH PYTHONUNBUFFERED=1
USER roadside
WORKDIR /home/roadside
# A new volume takes its owner from the directory that it is mounted on.
RUN mkdir -p .local/state/roadside-dispatch
COPY examples/service_area.toml examples/
# The local models, which are also the vendors' fallbacks, and livekit-client.
RUN --mount=from=npm,source=/registry,target=/registry \
    roadside download-files \
    && NPM_CONFIG_REGISTRY="$(cat /registry)" \
       python -c "from frontend.livekit_client import download_client; download_client()"
ENTRYPOINT ["roadside"]
CMD ["start"]
