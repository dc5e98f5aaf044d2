FROM node:26-bookworm-slim AS node

FROM rust:1.100-bookworm AS build
# The server's build script runs npm to build the console.
COPY --from=node /usr/local/bin/ /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/ /usr/local/lib/node_modules/
WORKDIR /source
COPY . .
RUN cargo build --locked --release

FROM debian:bookworm-slim
RUN useradd --system --uid 10001 oncilla && install -d -o oncilla /data
COPY --from=build /source/target/release/oncilla /usr/local/bin/
USER 10001
ENV ONCILLA_HOST=0.0.0.0 ONCILLA_DATA_DIR=/data
VOLUME /data
EXPOSE 14240
# Reads the password from ONCILLA_PASSWORD, as the server does.
HEALTHCHECK --start-period=60s CMD ["oncilla", "shell", "USE GLOBAL"]
ENTRYPOINT ["oncilla"]
CMD ["serve"]
