# Both of fleetq's servers. From the root of the repository: docker build --file deploy/Dockerfile --tag fleetq .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package fleetq-manager --package fleetq-worker-shim

# The builder's glibc and CA certificates, without a shell or a package manager.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/fleetq-manager /source/target/release/fleetq-worker-shim /usr/local/bin/
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
CMD ["fleetq-manager"]
