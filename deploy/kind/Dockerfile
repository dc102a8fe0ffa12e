# Both of fleetq's servers. Build it from the root of the repository.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package fleetq-manager --package fleetq-worker-shim

# The drills' pods run this image too, for its shell.
FROM debian:bookworm-slim
COPY --from=build /source/target/release/fleetq-manager /source/target/release/fleetq-worker-shim /usr/local/bin/
USER 65532:65532
CMD ["fleetq-manager"]
