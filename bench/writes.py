"""Time durable writes: whether their cost stays constant as a graph grows, and their rate.

Usage: writes.py GRAPHS [BENCHMARK ...]

GRAPHS is the output directory of graphs.py. The benchmarks are single, hub, batches, commits,
restart and responsiveness; without any, all run. Every server keeps its data in a temporary
directory and syncs each commit.
"""

import json
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from time import perf_counter

from server import Server, start_server
from timing import format_duration, print_header, print_row, time_once

SCHEMA = """
CREATE VERTEX V (PRIMARY_ID id UINT)
CREATE DIRECTED EDGE E (FROM V, TO V, weight INT)
CREATE GRAPH G (V, E)
CREATE LOADING JOB edges FOR GRAPH G { DEFINE FILENAME f; LOAD f TO EDGE E VALUES ($0, $1, $2); }
"""
LONG_QUERY = "/restpp/query/G/tg_pagerank?v_type=V&e_type=E&max_change=-1&maximum_iteration=1000000"


@contextmanager
def start_durable_server() -> Iterator[Server]:
    with TemporaryDirectory() as directory, start_server("--data-dir", directory) as server:
        server.run_script(SCHEMA)
        yield server


def load_lines(server: Server, lines: Iterable[bytes]) -> None:
    server.upload_lines("G", "edges", "f", b"".join(lines))


def upsert_edges(server: Server, source: int, targets: Iterable[int]) -> None:
    edges = {"V": {source: {"E": {"V": {target: {"weight": {"value": 1}} for target in targets}}}}}
    server.get_results("POST", "/restpp/graph/G", json.dumps({"edges": edges}).encode())


def read_edge(server: Server, source: int, target: int) -> None:
    if len(server.get_results("GET", f"/restpp/graph/G/edges/V/{source}/E/V/{target}")) != 1:
        raise RuntimeError(f"The edge from {source} to {target} is missing")


def assert_edge_count(server: Server, expected_count: int) -> None:
    actual_count = server.get_results("POST", "/restpp/builtins/G", b'{"function": "stat_edge_number"}')[0]["count"]
    if actual_count != expected_count:
        raise RuntimeError(f"Expected {expected_count} edges, found {actual_count}")


def read_kron20_lines(graph_directory: Path) -> list[bytes]:
    return (graph_directory / "kron20.csv").read_bytes().splitlines(keepends=True)[1:]


def print_comparison(label: str, first_time: float, second_time: float) -> None:
    print_row([label, format_duration(first_time), format_duration(second_time), f"{second_time / first_time:.2f}x"])


def measure_request_sequence(label: str, requests: list[Callable[[], None]]) -> None:
    """Reports means, so that an occasional slow request is not hidden."""
    times = [time_once(request)[0] for request in requests]
    quintile_size = len(times) // 5
    print_comparison(f"{label}: first fifth, last fifth", mean(times[:quintile_size]), mean(times[-quintile_size:]))
    print_comparison(f"{label}: median, slowest", median(times), max(times))


def measure_single(graph_directory: Path) -> None:
    def measure_latency(lines: list[bytes]) -> float:
        def write_and_read(source: int, target: int) -> None:
            upsert_edges(server, source, [target])
            read_edge(server, source, target)

        rng = random.Random(1)
        endpoint_pairs = [[int(rng.choice(lines).split(b",")[column]) for column in (0, 1)] for _ in range(3000)]
        with start_durable_server() as server:
            load_lines(server, lines)
            return median(time_once(partial(write_and_read, *pair))[0] for pair in endpoint_pairs)

    lines = read_kron20_lines(graph_directory)
    print_comparison(
        "An upsert and a read: 10,000 edges, 10M edges",
        measure_latency(lines[:10_000]),
        measure_latency(lines[:10_000_000]),
    )


def measure_hub(_: Path) -> None:
    with start_durable_server() as server:
        targets = random.Random(2).sample(range(1, 100_001), 100_000)
        requests = [partial(upsert_edges, server, 0, targets[start : start + 20]) for start in range(0, 100_000, 20)]
        measure_request_sequence("100,000 edges onto one vertex, 20 per request", list(requests))
        assert_edge_count(server, 100_000)
    with start_durable_server() as server:
        load_lines(server, (b"0,%d,1\n" % leaf for leaf in range(1, 5_000_001)))
        times = [time_once(partial(upsert_edges, server, 0, [6_000_000 + leaf]))[0] for leaf in range(1024)]
        print_comparison("One insert on a hub of 5M edges: median, mean", median(times), mean(times))
        assert_edge_count(server, 5_000_000 + 1024)


def measure_batches(graph_directory: Path) -> None:
    lines = read_kron20_lines(graph_directory)
    bodies = [b"".join(lines[start : start + 10_000]) for start in range(0, len(lines), 10_000)]
    with start_durable_server() as server:
        measure_request_sequence(
            "kron20 in requests of 10,000 rows",
            [partial(load_lines, server, [body]) for body in bodies],
        )
        assert_edge_count(server, len(lines))


def measure_commits(_: Path) -> None:
    def measure_commit_rate(client_count: int) -> float:
        def run_client(source: int) -> int:
            client, count = Server(server.url, server.pid), 0
            while perf_counter() < start_time + 3:
                upsert_edges(client, source, [count := count + 1])
            return count

        with start_durable_server() as server, ThreadPoolExecutor(client_count) as pool:
            start_time = perf_counter()
            commit_count = sum(pool.map(run_client, range(client_count)))
            seconds = perf_counter() - start_time
            assert_edge_count(server, commit_count)
            return commit_count / seconds

    single_client_rate, concurrent_rate = measure_commit_rate(1), measure_commit_rate(32)
    print_row(
        [
            "Commits per second: 1 client, 32 clients",
            f"{single_client_rate:,.0f}",
            f"{concurrent_rate:,.0f}",
            f"{concurrent_rate / single_client_rate:.2f}x",
        ]
    )


def measure_restart(graph_directory: Path) -> None:
    def time_startup() -> float:
        start_time = perf_counter()
        with start_server("--data-dir", directory) as server:
            seconds = perf_counter() - start_time
            assert_edge_count(server, len(lines))
            return seconds

    lines = read_kron20_lines(graph_directory)
    with TemporaryDirectory() as directory:
        with start_server("--data-dir", directory) as server:
            server.run_script(SCHEMA)
            load_time = time_once(partial(load_lines, server, [b"".join(lines)]))[0]
        print_comparison("kron20: restart, load from CSV", median(time_startup() for _ in range(3)), load_time)


def measure_responsiveness(graph_directory: Path) -> None:
    def run_long_query(timeout_ms: int) -> float:
        client = Server(server.url, server.pid).connection
        start_time = perf_counter()
        client.request("GET", LONG_QUERY, headers={"GSQL-TIMEOUT": str(timeout_ms)})
        if b"REST-3000" not in client.getresponse().read():
            raise RuntimeError("Expected the long query to time out")
        return perf_counter() - start_time

    with start_durable_server() as server, ThreadPoolExecutor(1) as pool:
        load_lines(server, read_kron20_lines(graph_directory))
        source, target = 0, 1
        upsert_edges(server, source, [target])
        query_future, times = pool.submit(run_long_query, 5000), []
        while not query_future.done():
            times.append(time_once(partial(read_edge, server, source, target))[0])
        print_comparison(
            "A read concurrent with PageRank: median, 99th percentile",
            median(times),
            sorted(times)[len(times) * 99 // 100],
        )
        print_row(["PageRank stops after its timeout", format_duration(query_future.result() - 5), "", ""])


def main() -> None:
    benchmarks = {
        benchmark.__name__.removeprefix("measure_"): benchmark
        for benchmark in (
            measure_single,
            measure_hub,
            measure_batches,
            measure_commits,
            measure_restart,
            measure_responsiveness,
        )
    }
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(benchmarks):
        sys.exit(__doc__)
    print_header(["Workload", "First", "Second", "Second over first"])
    for name in sys.argv[2:] or benchmarks:
        benchmarks[name](Path(sys.argv[1]))


if __name__ == "__main__":
    main()
