# An image that fits where the official Redis and Valkey ones do; see docs/containers.md.
FROM debian:bookworm-slim AS build
WORKDIR /source
COPY tools/packages.sh tools/
RUN tools/packages.sh build package
COPY . .
RUN make package && mv build/brisk_*.deb /brisk.deb

FROM debian:bookworm-slim
COPY packaging/container/entrypoint.sh /usr/local/bin/docker-entrypoint.sh
RUN --mount=from=build,target=/build /build/source/packaging/container/install.sh /build/brisk.deb
# Clients come from outside the container, and reach only a port that has been published.
ENV BRISK_PROTECTED_MODE=no BRISK_DATA=/data
VOLUME /data
WORKDIR /data
EXPOSE 6379
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["brisk-server"]
