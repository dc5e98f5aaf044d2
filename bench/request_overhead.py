"""Times server startup, request overhead, result write-back, each client, and graph growth.

Usage: request_overhead.py [--data DIRECTORY] [BENCHMARK ...]

The benchmarks are start, requests, results, clients and growth; without any, all run.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from time import perf_counter, sleep

from pyTigerGraph import TigerGraphConnection

from baselines import ITERATIONS, Dataset
from compare import LoadedGraph, get_or_generate_dataset, list_workloads, start_loaded_server
from server import ROOT, Server, get_binary_path, start_server
from timing import format_duration, print_header, print_row, time_median

REQUEST_COUNT = 2000
PAGERANK_ARGUMENTS = {"max_change": 0, "maximum_iteration": ITERATIONS}
ONE_HOP_QUERY = """CREATE QUERY neighbors(VERTEX<V> start) {
  SumAccum<INT> @@count;
  S = SELECT t FROM start -(E)- V:t ACCUM @@count += 1;
  PRINT @@count;
}"""

GetDataset = Callable[[str], Dataset]
Measurements = Iterator[tuple[str, str]]


def measure_start(_: GetDataset) -> Measurements:
    with tempfile.TemporaryDirectory() as directory:
        start_time = perf_counter()
        with start_server("--data-dir", directory) as server:
            server.send_request("GET", "/restpp/echo")
            seconds = perf_counter() - start_time
            sleep(2)
            idle_memory = f"{server.get_resident_bytes() / 1e6:.0f} MB"
    yield "An empty server: first response; idle memory", f"{format_duration(seconds)}; {idle_memory}"


def measure_request_rate(server: Server, paths: list[str]) -> float:
    request_paths = (paths * REQUEST_COUNT)[:REQUEST_COUNT]
    return REQUEST_COUNT / time_median(lambda: [server.send_raw_get(path) for path in request_paths])[0]


def measure_requests(get_dataset: GetDataset) -> Measurements:
    for name in "small", "kron20":
        with start_loaded_server(get_dataset(name)) as server:
            server.run_script(f"USE GRAPH g {ONE_HOP_QUERY} INSTALL QUERY neighbors")
            one_hop_paths = [f"/restpp/query/g/neighbors?start={start}" for start in get_dataset(name).start_ids]
            echo_rate, one_hop_rate = (
                measure_request_rate(server, ["/restpp/echo"]),
                measure_request_rate(server, one_hop_paths),
            )
        yield (
            f"Requests per second on one connection, `{name}`: echo; one hop",
            f"{echo_rate:,.0f}; {one_hop_rate:,.0f} ({one_hop_rate / echo_rate:.0%})",
        )


def measure_results(get_dataset: GetDataset) -> Measurements:
    with (
        tempfile.TemporaryDirectory() as directory,
        start_loaded_server(get_dataset("kron20"), "--data-dir", directory) as server,
    ):
        run_pagerank = partial(server.run_query, "g", "pagerank", top_k=10, **PAGERANK_ARGUMENTS)
        compute_time, write_back_time = (
            time_median(run_pagerank)[0],
            time_median(partial(run_pagerank, result_attribute="score"))[0],
        )
        yield (
            "PageRank on `kron20`; the same, storing its million scores durably",
            f"{format_duration(compute_time)}; {format_duration(write_back_time)}",
        )
        server.run_script(
            "USE GRAPH g CREATE QUERY print_vertices() { S = {V.*}; PRINT S; } INSTALL QUERY print_vertices"
        )
        seconds, response = time_median(lambda: server.send_request("GET", "/restpp/query/g/print_vertices"))
    yield (
        "Printing those million vertices",
        f"{format_duration(seconds)}, {len(response) / seconds / 1e6:.0f} MB/s",
    )


def measure_clients(get_dataset: GetDataset) -> Measurements:
    dataset = get_dataset("kron20")
    with start_loaded_server(dataset) as server:
        host, port = server.url.rsplit(":", 1)
        connection = TigerGraphConnection(host, "g", restppPort=port, gsPort=port)
        shell_command = [get_binary_path(), "shell", "--url", server.url, "-g", "g"]
        for query, arguments in ("one_hop", {"start": dataset.start_ids[0]}), ("top_sums", {}):
            command = f"RUN QUERY {query}({', '.join(map(str, arguments.values()))})"
            client_calls: list[Callable[[], object]] = [
                partial(server.run_query, "g", query, **arguments),
                partial(server.run_script, f"USE GRAPH g {command}"),
                partial(connection.runInstalledQuery, query, {name: (value,) for name, value in arguments.items()}),
                partial(subprocess.run, [*shell_command, command], check=True, capture_output=True),
            ]
            yield (
                f"`{query}` through REST; a GSQL script; pyTigerGraph; a new `oncilla shell`",
                "; ".join(format_duration(time_median(client_call)[0]) for client_call in client_calls),
            )


def measure_growth(get_dataset: GetDataset) -> Measurements:
    """Oncilla's side of the comparison, on a graph that is four times as large."""
    selected_workloads = [workload for workload in list_workloads() if workload.graph == "kron20"]
    times = []
    for name in "kron20", "kron22":
        with start_loaded_server(get_dataset(name)) as server:
            times.append(
                [
                    time_median(workload.prepare_oncilla(LoadedGraph(server, get_dataset(name)))[0])[0]
                    for workload in selected_workloads
                ]
            )
    for workload, small_time, large_time in zip(selected_workloads, *times, strict=True):
        measurement = f"{format_duration(small_time)}; {format_duration(large_time)} ({large_time / small_time:.1f}x)"
        yield f"{workload.name}: `kron20`; `kron22`", measurement


def main() -> None:
    benchmarks = {
        benchmark.__name__.removeprefix("measure_"): benchmark
        for benchmark in (
            measure_start,
            measure_requests,
            measure_results,
            measure_clients,
            measure_growth,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT / "bench/data")
    parser.add_argument("benchmarks", nargs="*", default=list(benchmarks))
    options = parser.parse_args()
    print_header(["Workload", "Measurement"])
    for name in options.benchmarks:
        for workload in benchmarks[name](cache(partial(get_or_generate_dataset, options.data))):
            print_row(workload)


if __name__ == "__main__":
    main()
