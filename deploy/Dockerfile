# Build from the repository's root: docker build -f deploy/Dockerfile -t unshade .
FROM python:3.11.14-slim-bookworm AS base

# Numba keys its cache by processor. Naming a baseline lets kernels compiled here load on any node.
FROM base AS for-amd64
ENV NUMBA_CPU_NAME=x86-64-v3

FROM base AS for-arm64
ENV NUMBA_CPU_NAME=generic

FROM for-${TARGETARCH}
ENV NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/var/cache/unshade \
    PATH=/opt/unshade/bin:$PATH \
    PYTHONUNBUFFERED=1

RUN --mount=type=bind,target=/source \
    python -m venv /opt/unshade \
    && /opt/unshade/bin/pip install --no-cache-dir /source

# Numba reads a cache only if it could also write to it.
RUN useradd --uid 10001 --create-home unshade \
    && install -d -o unshade -g unshade /var/cache/unshade
USER 10001
WORKDIR /home/unshade

RUN --mount=type=bind,target=/source \
    python /source/deploy/compile_kernels.py

ENTRYPOINT ["unshade"]
CMD ["worker"]
