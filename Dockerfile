# The runtime stage runs no command, so any base with the builder's glibc (or a newer one) and libgcc will do.
ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked && mkdir -p /state && mkdir -m 700 /state/askfirst

FROM ${RUNTIME_IMAGE}
COPY --from=build /src/target/release/askfirst /usr/local/bin/askfirst
# For Slack and HTTPS webhooks.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
# Copying the parent keeps the folder's own mode.
COPY --from=build --chown=65532:65532 /state/ /var/lib/
# Numeric, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
# The review listener stays on the container's loopback.
ENV ASKFIRST_STATE_DIR=/var/lib/askfirst \
    ASKFIRST_LISTEN=0.0.0.0:7410
VOLUME /var/lib/askfirst
EXPOSE 7410
ENTRYPOINT ["/usr/local/bin/askfirst"]
CMD ["serve"]
