# The command and the service. docs/installing.md shows how to run it.
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/trimtab && /opt/trimtab/bin/pip install --no-cache-dir '.[server]'

FROM python:3.13-slim
COPY --from=build /opt/trimtab /opt/trimtab
RUN useradd --uid 10001 --create-home --home-dir /var/lib/trimtab trimtab
ENV PATH=/opt/trimtab/bin:$PATH
USER 10001
WORKDIR /var/lib/trimtab
EXPOSE 9322
ENTRYPOINT ["trimtab"]
CMD ["serve", "--config", "/etc/trimtab/trimtab.conf"]
