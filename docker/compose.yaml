name: oncilla

services:
  oncilla:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      ONCILLA_PASSWORD: ${ONCILLA_PASSWORD:?Set ONCILLA_PASSWORD to the password for the user tigergraph}
    ports:
      - 127.0.0.1:14240:14240
    volumes:
      - data:/data
    restart: unless-stopped

volumes:
  data:
