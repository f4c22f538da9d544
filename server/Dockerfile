# Build from the repository's root: docker build -f server/Dockerfile .
ARG PYTHON_IMAGE=python:3.11-slim

# The dependencies come before the source, so that an edit does not install them again.
FROM ${PYTHON_IMAGE} AS dependencies
ENV PATH=/opt/streampca/bin:$PATH \
    PIP_CONSTRAINT=/src/constraints.txt \
    PIP_BUILD_CONSTRAINT=/src/constraints.txt \
    PIP_NO_CACHE_DIR=1
WORKDIR /src
COPY pyproject.toml constraints.txt ./
RUN python -m venv /opt/streampca \
    && pip install --quiet pip \
    && touch README.md \
    && pip install --quiet --only-deps '.[mqtt,postgres]'

FROM dependencies AS build
COPY README.md ./
COPY client client
COPY server server
RUN pip install --quiet --no-deps .

FROM ${PYTHON_IMAGE} AS runtime
RUN useradd --uid 10001 --user-group streampca \
    && install -d -m 700 -o streampca -g streampca /data
COPY --from=build /opt/streampca /opt/streampca
ENV PATH=/opt/streampca/bin:$PATH
USER 10001:10001

FROM runtime AS bridge
CMD ["streampca-mqtt"]

FROM runtime AS server
# Every interface of the container, so the server starts only with authentication or else with
# STREAMPCA_INSECURE. That choice belongs to whoever publishes the port, and not to the image.
ENV STREAMPCA_LISTEN=0.0.0.0:50051 \
    STREAMPCA_HEALTH_LISTEN=127.0.0.1:50052 \
    STREAMPCA_STORE=/data
VOLUME /data
EXPOSE 50051
# On a port of its own, so that it works whatever certificates the server asks for.
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s \
    CMD ["python", "-m", "streampca.probe", "--plain", "127.0.0.1:50052"]
CMD ["streampca-server"]

FROM dependencies AS tests
RUN pip install --quiet --group test
COPY --from=build /opt/streampca /opt/streampca
COPY tests tests
CMD ["pytest", "tests/integration"]

# A build without a target makes the server.
FROM server
