# precast as an Argo CD sidecar, or as a kustomize container function.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock build.rs ./
COPY src src
RUN cargo build --release --locked

# Only for its kustomize and helm. Match it to your Argo CD.
FROM quay.io/argoproj/argocd:v3.4.3 AS argocd

FROM gcr.io/distroless/cc-debian12
COPY --from=argocd /usr/local/bin/kustomize /usr/local/bin/helm /usr/local/bin/
COPY --from=build /source/target/release/precast /usr/local/bin/
COPY hosts/argocd/plugin.yaml /home/argocd/cmp-server/config/
ENV HOME=/tmp
USER 999
ENTRYPOINT ["precast"]
