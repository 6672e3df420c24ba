# These build arguments choose the bases, and PROFILE the Cargo profile. The runtime stage runs no command, so any base
# with the builder's glibc (or a newer one) and libgcc will do, even one with no shell.
ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
ARG PROFILE=release
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --profile "$PROFILE" --root /out \
    && mkdir /state && mkdir -m 700 /state/askfirst

FROM ${RUNTIME_IMAGE}
COPY --from=build /out/bin/askfirst /usr/local/bin/askfirst
# For Slack, HTTPS webhooks, PostgreSQL and OTLP.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
# Copying the parent keeps the folder's own mode.
COPY --from=build --chown=65532:65532 /state/ /var/lib/
# Numeric, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
# Both listeners stay on the container's loopback: opening one takes TLS or tokens, which an image cannot bring.
ENV ASKFIRST_STATE_DIR=/var/lib/askfirst
VOLUME /var/lib/askfirst
ENTRYPOINT ["/usr/local/bin/askfirst"]
CMD ["serve"]
