# Any machine builds for either architecture, and no step runs on the target, so no emulator is needed.
FROM --platform=$BUILDPLATFORM node:22-bookworm-slim AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN npx -y deno@2.9.6 task build --offline --target linux/$TARGETARCH --output dist/canteen && mkdir dist/project

FROM debian:bookworm-slim
COPY --from=build /src/dist/canteen /usr/local/bin/canteen
COPY --from=build --chown=1000:1000 /src/dist/project /project
USER 1000:1000
WORKDIR /project
VOLUME /project
EXPOSE 8787
HEALTHCHECK --start-period=30s CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/8787 && printf 'GET /healthz HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n' >&3 && read -r _ status _ <&3 && [ \"$status\" = 200 ]"]
ENTRYPOINT ["canteen"]
CMD ["serve", "--listen", "0.0.0.0:8787"]
