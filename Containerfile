# The command and the service. docs/installing.md shows how to build and run it.
# BASE is any image that has useradd, and Python 3.11 or later with its venv module.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# For a site that has its own package index, or its own CA.
ARG PIP_INDEX_URL
ARG PIP_CERT
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python3 -m venv /opt/trimtab && /opt/trimtab/bin/pip install --no-cache-dir '.[server,redfish]'

FROM ${BASE}
COPY --from=build /opt/trimtab /opt/trimtab
RUN useradd --uid 10001 --create-home --home-dir /var/lib/trimtab trimtab
ENV PATH=/opt/trimtab/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/var/lib/trimtab \
    NUMBA_CACHE_DIR=/var/lib/trimtab/.cache/numba
USER 10001
WORKDIR /var/lib/trimtab
EXPOSE 9322
ENTRYPOINT ["trimtab"]
CMD ["serve", "--config", "/etc/trimtab/trimtab.conf"]
