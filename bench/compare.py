"""Times Oncilla over HTTP and its fastest baselines in one run, and checks that the results agree.

Usage: compare.py [--data DIRECTORY] [PATTERN ...]

A pattern is a glob over "WORKLOAD, GRAPH", such as "*kron20" or "GSQL*". Graphs that the directory
lacks are generated first. The exit status says whether all results agreed.
"""

import argparse
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from time import sleep
from typing import Any

import networkit
import numpy as np
import pandas as pd

import baselines
from baselines import Dataset, PreparedWorkload
from server import ROOT, Server, start_server
from timing import format_duration, print_header, print_row, time_median, time_once

EXAMPLES = ["pagerank", "wcc", "shortest_paths"]
NO_LIMIT = 10**9
MEMORY_RELEASE_SECONDS = 2


@dataclass
class LoadedGraph:
    """A server with one graph, called g."""

    server: Server
    dataset: Dataset

    def run_query(self, name: str, **arguments: Any) -> Any:
        return self.server.run_query("g", name, **arguments)

    def read_result_column(self, name: str, column_index: int = 1, **arguments: Any) -> Any:
        """One column of the file that a built-in writes, in the order of the ids."""
        self.run_query(name, **arguments, file_path="result.csv")
        path = self.dataset.directory / "result.csv"
        table = pd.read_csv(path, header=None, comment="V").sort_values(0)
        path.unlink()
        return table[column_index].to_numpy()


PrepareOncilla = Callable[[LoadedGraph], PreparedWorkload]


@dataclass
class Workload:
    name: str
    graph: str
    baseline: str
    prepare_baseline: Callable[[Dataset], PreparedWorkload]
    prepare_oncilla: PrepareOncilla
    results_agree: Callable[[float, float], bool] = lambda oncilla_value, baseline_value: math.isclose(
        oncilla_value, baseline_value, rel_tol=1e-4
    )


def prepare_file_workload(
    name: str, compute_checksum: Callable[[Any, Dataset], float], column_index: int = 1, **argument_templates: Any
) -> PrepareOncilla:
    """The timed call prints nothing. A second call writes the result for the checksum."""

    def prepare_workload(graph: LoadedGraph) -> PreparedWorkload:
        arguments = {
            key: value(graph.dataset) if callable(value) else value for key, value in argument_templates.items()
        }
        return (
            lambda: graph.run_query(name, **arguments),
            lambda _: compute_checksum(graph.read_result_column(name, column_index, **arguments), graph.dataset),
        )

    return prepare_workload


def prepare_printing_workload(
    name: str, get_checksum: Callable[[Any], float], **argument_templates: Any
) -> PrepareOncilla:
    def prepare_workload(graph: LoadedGraph) -> PreparedWorkload:
        arguments = {
            key: value(graph.dataset) if callable(value) else value for key, value in argument_templates.items()
        }
        return lambda: graph.run_query(name, **arguments), get_checksum

    return prepare_workload


def prepare_point_queries(name: str) -> PrepareOncilla:
    def prepare_workload(graph: LoadedGraph) -> PreparedWorkload:
        paths = [f"/restpp/query/g/{name}?start={start}" for start in graph.dataset.start_ids]
        return lambda: sum(get_printed_value(graph.server.get_results_raw(path)) for path in paths), float

    return prepare_workload


def sum_values(values: Any, _: Dataset) -> float:
    return values.sum(dtype=float)


def count_distinct(values: Any, _: Dataset) -> float:
    return len(np.unique(values))


def get_source(dataset: Dataset) -> int:
    return dataset.source


def get_printed_value(results: Any) -> float:
    return results[0]["answer"]


def is_modularity_comparable(oncilla_value: float, baseline_value: float) -> bool:
    return oncilla_value >= baseline_value - 0.005


def is_equal(oncilla_value: float, baseline_value: float) -> bool:
    return oncilla_value == baseline_value


def list_workloads() -> Iterator[Workload]:
    no_printing: dict[str, Any] = {"print_results": False}
    knn = prepare_printing_workload(
        "knn_cosine_cv",
        lambda results: max(results[0]["@@correct_rate_list"]),
        label="label",
        weight_attribute="weight",
        max_k=baselines.MAX_K,
    )
    cosine = prepare_file_workload(
        "cosine_nbor_ap_batch", sum_values, 2, v_type="V", edge_attribute="weight", top_k=10, **no_printing
    )
    # Neighbors that tie in the last bit are ordered differently, which changes a few votes.
    yield Workload(
        "kNN cross-validation",
        "ratings",
        "sparse_dot_topn",
        baselines.prepare_sparse_knn,
        knn,
        lambda oncilla_value, baseline_value: abs(oncilla_value - baseline_value) < 1e-3,
    )
    yield Workload("All-pairs cosine", "ratings", "sparse_dot_topn", baselines.prepare_sparse_cosine, cosine)

    pagerank = prepare_file_workload(
        "pagerank", sum_values, max_change=0, maximum_iteration=baselines.ITERATIONS, top_k=10
    )
    bfs = prepare_file_workload(
        "bfs", lambda hops, _: len(hops), v_start=get_source, max_hops=NO_LIMIT, display_edges=False, **no_printing
    )
    dijkstra = prepare_file_workload(
        "shortest_ss_pos_wt", sum_values, source=get_source, weight_attribute="weight", **no_printing
    )
    wcc = prepare_file_workload("wcc", count_distinct, **no_printing)
    yield Workload("PageRank, 20 iterations", "kron20", "scipy", baselines.prepare_scipy_pagerank, pagerank)
    yield Workload("BFS", "kron20", "scipy", baselines.prepare_scipy_bfs, bfs, is_equal)
    yield Workload("BFS", "road", "scipy", baselines.prepare_scipy_bfs, bfs, is_equal)
    yield Workload("Weighted shortest paths", "kron20", "networkit", baselines.prepare_networkit_dijkstra, dijkstra)
    yield Workload("Weighted shortest paths", "road", "scipy", baselines.prepare_scipy_dijkstra, dijkstra)
    yield Workload("WCC", "kron20", "rustworkx", baselines.prepare_rustworkx_wcc, wcc, is_equal)
    yield Workload("WCC", "road", "networkit", baselines.prepare_networkit_parallel_wcc, wcc, is_equal)
    yield Workload(
        "SCC",
        "kron20",
        "scipy",
        baselines.prepare_scipy_scc,
        prepare_file_workload("scc", count_distinct, top_k_dist=10, **no_printing),
        is_equal,
    )
    yield Workload(
        "Triangles",
        "kron20",
        "networkit",
        baselines.prepare_networkit_triangles,
        prepare_printing_workload("tri_count", lambda results: results[0]["num_triangles"]),
        is_equal,
    )
    yield Workload(
        "Local clustering",
        "kron20 undirected",
        "networkit",
        baselines.prepare_networkit_clustering,
        prepare_file_workload("lcc", sum_values, top_k=10),
    )
    yield Workload(
        "k-core",
        "kron20",
        "networkit",
        baselines.prepare_networkit_cores,
        prepare_file_workload("kcore", sum_values, **no_printing),
        is_equal,
    )
    louvain = prepare_file_workload(
        "louvain", lambda groups, dataset: dataset.compute_modularity(groups), weight_attribute="", result_attribute=""
    )
    leiden = prepare_file_workload("leiden", lambda groups, dataset: dataset.compute_modularity(groups))
    for graph in "lfr", "kron20 undirected":
        yield Workload(
            "Louvain", graph, "networkit", baselines.prepare_networkit_louvain, louvain, is_modularity_comparable
        )
        yield Workload(
            "Leiden", graph, "networkit", baselines.prepare_networkit_leiden, leiden, is_modularity_comparable
        )
    yield Workload(
        "Exact betweenness",
        "small",
        "igraph",
        baselines.prepare_igraph_betweenness,
        prepare_file_workload("betweenness_cent", sum_values, top_k=10),
    )
    yield Workload(
        "Closeness",
        "small",
        "networkit",
        baselines.prepare_networkit_closeness,
        prepare_file_workload("closeness_cent", sum_values, top_k=10),
    )

    yield Workload(
        "GSQL: one hop, 100 calls",
        "kron20",
        "ladybug",
        baselines.prepare_one_hop,
        prepare_point_queries("one_hop"),
        is_equal,
    )
    yield Workload(
        "GSQL: endpoints of 2 hops, 100 calls",
        "kron20",
        "ladybug",
        baselines.prepare_two_hops,
        prepare_point_queries("two_hops"),
        is_equal,
    )
    yield Workload(
        "GSQL: endpoints of 3 hops, 100 calls",
        "kron20",
        "DuckDB",
        baselines.prepare_three_hops,
        prepare_point_queries("three_hops"),
        is_equal,
    )
    yield Workload(
        "GSQL: filtered sums, top 10",
        "kron20",
        "DuckDB",
        baselines.prepare_top_sums,
        prepare_printing_workload("top_sums", get_printed_value),
        is_equal,
    )
    yield Workload(
        "GSQL: 2-hop paths",
        "kron20",
        "ladybug",
        baselines.prepare_path_count,
        prepare_printing_workload("paths", get_printed_value),
        is_equal,
    )
    yield Workload(
        "GSQL: 3-cycles",
        "kron16",
        "ladybug",
        baselines.prepare_cycle_count,
        prepare_printing_workload("cycles", get_printed_value),
        is_equal,
    )
    gsql_pagerank = prepare_printing_workload(
        "my_pagerank",
        lambda results: int(results[0]["Best"][0]["v_id"]),
        v_type="V",
        e_type="E",
        max_change=0,
        rounds=baselines.ITERATIONS,
        top_k=10,
    )
    gsql_wcc = prepare_printing_workload(
        "my_wcc", lambda results: results[0]["@@components"], v_types="V", e_types=["E", "R"], print_members=False
    )
    gsql_shortest_paths = prepare_printing_workload(
        "my_shortest_paths",
        lambda results: results[0]["@@total"],
        source=get_source,
        e_types="E",
        weight="weight",
        print_distances=False,
    )
    yield Workload(
        "GSQL: PageRank, 20 iterations",
        "kron20",
        "networkit",
        baselines.prepare_networkit_pagerank,
        gsql_pagerank,
        is_equal,
    )
    yield Workload("GSQL: WCC", "kron20", "networkit", baselines.prepare_networkit_wcc, gsql_wcc, is_equal)
    yield Workload(
        "GSQL: shortest paths",
        "kron20",
        "networkit",
        baselines.prepare_networkit_dijkstra,
        gsql_shortest_paths,
        is_equal,
    )


def load_dataset(server: Server, dataset: Dataset) -> None:
    """Loads from files that the server reads itself, as the baselines do."""
    has_items = dataset.name == "ratings"
    kind, reverse = ("DIRECTED", 'WITH REVERSE_EDGE="R"') if dataset.directed else ("UNDIRECTED", "")
    server.run_script(f"""
        CREATE VERTEX V (PRIMARY_ID id INT{", label STRING" * has_items})
        {"CREATE VERTEX Item (PRIMARY_ID id INT)" * has_items}
        CREATE {kind} EDGE E (FROM V, TO {"Item" if has_items else "V"}, weight INT) {reverse}
        CREATE GRAPH g (*)
        CREATE LOADING JOB load_all {{
          LOAD "{dataset.get_path("_users" if has_items else "_vertices")}"
            TO VERTEX V VALUES ($0{", $1" * has_items}) USING HEADER="true";
          LOAD "{dataset.get_path()}" TO EDGE E VALUES ($0, $1, $2) USING HEADER="true";
        }}
        RUN LOADING JOB load_all""")


def install_queries(server: Server) -> None:
    paths = [ROOT / "bench/queries.gsql", *(ROOT / f"examples/algorithms/{name}.gsql" for name in EXAMPLES)]
    server.run_script("\n".join(["USE GRAPH g", *map(Path.read_text, paths), "INSTALL QUERY ALL"]))


@contextmanager
def start_loaded_server(dataset: Dataset, *flags: str) -> Iterator[Server]:
    with start_server("--files-dir", dataset.directory, *flags, threads=baselines.THREADS) as server:
        load_dataset(server, dataset)
        if dataset.name in ("kron16", "kron20", "kron22"):
            install_queries(server)
        yield server


def print_comparison(name: str, baseline: str, baseline_time: float, oncilla_time: float, cold_times: str) -> None:
    ratio = f"{baseline_time / oncilla_time:.1f}x"
    print_row([name, baseline, format_duration(baseline_time), format_duration(oncilla_time), ratio, cold_times])


def compare_workload(workload: Workload, graph: LoadedGraph) -> bool:
    build_time, (run_baseline, get_baseline_checksum) = time_once(lambda: workload.prepare_baseline(graph.dataset))
    baseline_time, baseline_result = time_median(run_baseline)
    run_oncilla, get_oncilla_checksum = workload.prepare_oncilla(graph)
    first_call_time, _ = time_once(run_oncilla)
    oncilla_time, oncilla_result = time_median(run_oncilla)
    cold_times = (
        ""
        if workload.baseline in ("ladybug", "DuckDB")
        else f"{format_duration(build_time + baseline_time)}; {format_duration(first_call_time)}"
    )
    print_comparison(f"{workload.name}, {workload.graph}", workload.baseline, baseline_time, oncilla_time, cold_times)
    oncilla_value, baseline_value = get_oncilla_checksum(oncilla_result), get_baseline_checksum(baseline_result)
    if not workload.results_agree(oncilla_value, baseline_value):
        print(
            f"The results differ: {oncilla_value} from Oncilla, {baseline_value} from {workload.baseline}",
            file=sys.stderr,
        )
    return workload.results_agree(oncilla_value, baseline_value)


def compare_loading(dataset: Dataset) -> bool:
    baseline_time, _ = time_once(lambda: baselines.load_ladybug(dataset))
    all_agree = True
    with tempfile.TemporaryDirectory() as directory:
        for name, flags in ("Loading", []), ("Durable loading", ["--data-dir", directory]):
            with start_server("--files-dir", dataset.directory, *flags) as server:
                idle_bytes = server.get_resident_bytes()
                oncilla_time, _ = time_once(lambda: load_dataset(server, dataset))
                sleep(MEMORY_RELEASE_SECONDS)
                bytes_per_edge = (server.get_resident_bytes() - idle_bytes) / len(dataset.edges)
                count_request = b'{"function": "stat_edge_number", "type": "E"}'
                all_agree &= server.get_results("POST", "/restpp/builtins/g", count_request)[0]["count"] == len(
                    dataset.edges
                )
            print_comparison(
                f"{name}, {dataset.name} ({bytes_per_edge:.0f} bytes per edge)",
                "ladybug",
                baseline_time,
                oncilla_time,
                "",
            )
    return all_agree


def get_or_generate_dataset(directory: Path, name: str) -> Dataset:
    dataset = Dataset(directory.resolve(), name)
    if not dataset.get_path().exists():
        script = ROOT / "bench/graphs.py"
        subprocess.run(
            [sys.executable, script, dataset.directory, dataset.get_path().stem], check=True, stdout=sys.stderr
        )
    return dataset


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT / "bench/data")
    parser.add_argument("patterns", nargs="*", default=["*"])
    options = parser.parse_args()

    def is_selected(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in options.patterns)

    get_dataset = partial(get_or_generate_dataset, options.data)
    networkit.setNumberOfThreads(baselines.THREADS)
    print_header(["Workload", "Baseline", "Baseline's time", "Oncilla's", "Ratio", "Cold: baseline; Oncilla"])
    all_agree = not is_selected("Loading, kron20") or compare_loading(get_dataset("kron20"))
    selected_workloads = [
        workload for workload in list_workloads() if is_selected(f"{workload.name}, {workload.graph}")
    ]
    for name in dict.fromkeys(workload.graph for workload in selected_workloads):
        dataset = get_dataset(name)
        with start_loaded_server(dataset) as server:
            all_agree &= all(
                [
                    compare_workload(workload, LoadedGraph(server, dataset))
                    for workload in selected_workloads
                    if workload.graph == name
                ]
            )
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
