"""Starts a private Oncilla server, and sends requests over one persistent connection."""

import json
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

ROOT = Path(__file__).resolve().parent.parent


def get_binary_path() -> Path:
    """The path in the ONCILLA variable if it is set, or else a fresh release build."""
    if "ONCILLA" in os.environ:
        return Path(os.environ["ONCILLA"])
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    return ROOT / "target/release/oncilla"


class Server:
    def __init__(self, url: str, pid: int) -> None:
        self.url, self.pid = url, pid
        self.connection = HTTPConnection(urlsplit(url).netloc)
        self.connection.connect()
        self.connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send_request(self, method: str, path: str, body: bytes | None = None) -> bytes:
        self.connection.request(method, path, body)
        return self.connection.getresponse().read()

    def get_results(self, method: str, path: str, body: bytes | None = None) -> Any:
        response = json.loads(self.send_request(method, path, body))
        if response["error"]:
            raise RuntimeError(f"{path}: {response['message']}")
        return response["results"]

    def send_raw_get(self, path: str) -> bytes:
        """GET on the raw socket, because http.client takes longer than a small query."""
        self.connection.sock.sendall(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        response = self.connection.sock.recv(4096)
        while not response.endswith(b"}"):
            response += self.connection.sock.recv(4096)
        return response.partition(b"\r\n\r\n")[2]

    def get_results_raw(self, path: str) -> Any:
        return json.loads(self.send_raw_get(path))["results"]

    def run_script(self, script: str) -> str:
        """Runs a GSQL script. Raises RuntimeError if it stops before its last command."""
        response = self.send_request("POST", "/gsql/v1/statements", f"{script}\nUSE GLOBAL".encode()).decode()
        if not response.endswith("Using global scope.\n"):
            raise RuntimeError(response)
        return response

    def upload_lines(self, graph: str, job: str, file: str, lines: bytes, **options: str) -> Any:
        query = urlencode({"tag": job, "filename": file, **options})
        return self.get_results("POST", f"/restpp/ddl/{graph}?{query}", lines)

    def run_query(self, graph: str, name: str, /, **arguments: Any) -> Any:
        """The results of an installed query or a built-in. A list repeats its key."""
        query = urlencode(arguments, doseq=True, quote_via=quote)
        return self.get_results("GET", f"/restpp/query/{graph}/{name}?{query}")

    def interpret_query(self, graph: str, body: str) -> Any:
        text = f"INTERPRET QUERY () FOR GRAPH {graph} {{ {body} }}"
        return self.get_results("POST", "/gsql/v1/queries/interpret", text.encode())

    def get_resident_bytes(self) -> int:
        page_count = Path(f"/proc/{self.pid}/statm").read_text().split()[1]
        return int(page_count) * os.sysconf("SC_PAGE_SIZE")


@contextmanager
def start_server(*flags: str | Path, threads: int | None = None) -> Iterator[Server]:
    """`oncilla serve` on a free port; in memory unless the flags name a data directory."""
    storage_flags = [] if "--data-dir" in flags else ["--in-memory"]
    command = [
        get_binary_path(),
        "serve",
        "--port",
        "0",
        "--log-level",
        "warn",
        *storage_flags,
        *flags,
    ]
    environment = os.environ | ({"RAYON_NUM_THREADS": str(threads)} if threads else {})
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            assert process.stdout is not None
            server = Server(process.stdout.readline().split()[-1], process.pid)
            yield server
            server.connection.close()
        finally:
            process.terminate()
