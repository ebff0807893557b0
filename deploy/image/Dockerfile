# From the top of the checkout: docker build --file deploy/image/Dockerfile --tag daybeat:0.2.0 .
ARG BUILDER=docker.io/library/rust:1.95-bookworm
# It needs glibc and the CA certificates. For agents that are local commands, choose one that has them.
ARG BASE=gcr.io/distroless/cc-debian12:nonroot

FROM $BUILDER AS build
WORKDIR /src
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --release --locked --package daybeat \
    && mkdir -p /out/data \
    && cp target/release/daybeat /out/

FROM $BASE
LABEL org.opencontainers.image.title=Daybeat org.opencontainers.image.licenses=Apache-2.0
COPY LICENSE services/lib/calendar/data/holidays.LICENSE /usr/share/doc/daybeat/
COPY --from=build /out/daybeat /usr/local/bin/daybeat
COPY --from=build --chown=65532:65532 /out/data /data
# A number, since Kubernetes cannot tell whether a name is root's.
USER 65532:65532
# The data goes to /data/daybeat-data, where the client finds it too.
WORKDIR /data
ENV DAYBEAT_LISTEN=0.0.0.0:7420
EXPOSE 7420
ENTRYPOINT ["/usr/local/bin/daybeat"]
CMD ["serve"]
