"""Time many shapes of GSQL on graphs of several shapes and sizes, and check each result.

Usage: query_shapes.py [PATTERN ...]

A pattern is a glob over "QUERY, GRAPH". The queries are those of query_shapes.gsql, and the graphs are
generated at run time. Look for outliers, and for times that grow faster than the graph.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

import graphs
from server import ROOT, Server, start_server
from timing import format_duration, print_header, print_row, time_median, time_once

MILLION = 1 << 20
CITY_COUNT = 100
SINGLE_SOURCE_QUERIES = "few_targets", "levels", "star"


@dataclass
class SocialGraph:
    """`people` is indexed by the ids in the src and dst columns of `edges`."""

    people: pd.DataFrame
    edges: pd.DataFrame

    @classmethod
    def generate(cls, generate_edges: Callable[[np.random.Generator], pd.DataFrame]) -> "SocialGraph":
        rng = np.random.default_rng(graphs.SEED)
        edges = generate_edges(rng)
        vertex_count = edges[["src", "dst"]].max(axis=None) + 1
        columns = {
            "name": [f"person {index}" for index in range(vertex_count)],
            "age": rng.integers(18, 90, vertex_count),
            "city": [f"city {index}" for index in rng.integers(CITY_COUNT, size=vertex_count)],
        }
        return cls(pd.DataFrame(columns), edges)

    @cached_property
    def joined_edges(self) -> pd.DataFrame:
        """Each edge with the attributes of its endpoints, prefixed with s_ and t_."""
        with_sources = self.edges.join(self.people.add_prefix("s_"), on="src")
        return with_sources.join(self.people.add_prefix("t_"), on="dst")

    def count_reachable(self) -> int:
        vertex_count = len(self.people)
        matrix = coo_array((self.edges.weight, (self.edges.src, self.edges.dst)), shape=(vertex_count, vertex_count))
        return len(breadth_first_order(matrix, self.edges.src[0], return_predecessors=False))

    def sum_weights_by(self, endpoint_column: str) -> Any:
        return np.bincount(self.edges[endpoint_column], self.edges.weight, len(self.people))


def build_edge_table(sources: graphs.Ids, targets: graphs.Ids, rng: np.random.Generator) -> pd.DataFrame:
    weights = rng.integers(1, 256, len(sources))
    return pd.DataFrame({"src": sources, "dst": targets, "weight": weights})


GRAPHS: dict[str, Callable[[np.random.Generator], pd.DataFrame]] = {
    "kron6": lambda rng: graphs.generate_kronecker(6, rng)[""],
    "kron16": lambda rng: graphs.generate_kronecker(16, rng)[""],
    "kron18": lambda rng: graphs.generate_kronecker(18, rng)[""],
    "star": partial(build_edge_table, np.zeros(MILLION, np.int64), np.arange(1, MILLION + 1)),
    "path": partial(build_edge_table, np.arange(MILLION), np.arange(1, MILLION + 1)),
}

# In the order that they run: the last ones change the graph.
EXPECTED_RESULTS: dict[str, Callable[[SocialGraph], Any]] = {
    "number_filter": lambda g: len(g.joined_edges.query("s_age < t_age and weight > 100")),
    "text_filter": lambda g: (g.joined_edges.s_city == g.joined_edges.t_city).sum(),
    "text_search": lambda g: (g.people.name.str.contains("77") & (g.people.city != "city 3")).sum(),
    "both_ends": lambda g: (g.sum_weights_by("src") + g.sum_weights_by("dst")).max(),
    "vertex_sets": lambda g: len(g.edges),
    "vertex_lists": lambda g: len(g.edges),
    "vertex_maps": lambda g: g.joined_edges.groupby(["dst", "s_city"]).ngroups,
    "vertex_heaps": lambda g: g.edges.groupby("src").weight.max().sum(),
    "vertex_means": lambda g: (g.joined_edges.groupby("dst").s_age.mean() > 50).sum(),
    "global_set": lambda g: g.edges.dst.nunique(),
    "global_map": lambda g: g.joined_edges.weight[g.joined_edges.s_city == "city 0"].sum(),
    "global_heap": lambda g: (g.joined_edges.weight + g.joined_edges.s_age).max(),
    "group_by": lambda g: g.joined_edges.groupby(["s_city", "t_age"]).ngroups,
    "order_by": lambda g: len(g.people),
    "several_types": lambda g: len(g.edges) + 2 * len(g.people),
    "few_targets": lambda g: g.sum_weights_by("src")[g.edges.src[0]],
    "set_algebra": lambda g: ((g.people.age < 50) != (g.people.age % 2 == 0)).sum(),
    "levels": SocialGraph.count_reachable,
    "star": SocialGraph.count_reachable,
    "subqueries": lambda g: g.edges.weight.sum(),
    "update_vertices": lambda g: len(g.people),
    "update_edges": lambda g: len(g.edges),
    "delete_edges": lambda g: (g.joined_edges.s_age < g.joined_edges.t_age).sum(),
    "delete_vertices": lambda g: (g.people.age < 50).sum(),
}


def load_graph(server: Server, graph: SocialGraph) -> float:
    server.run_script((ROOT / "bench/query_shapes.gsql").read_text())
    tables = {"people": graph.people, "edges": graph.joined_edges[["s_name", "t_name", "weight"]]}
    csv_files = {job: table.to_csv(header=False, index=False).encode() for job, table in tables.items()}
    return time_once(lambda: [server.upload_lines("g", job, "f", text) for job, text in csv_files.items()])[0]


def measure_query(server: Server, graph: SocialGraph, query: str) -> float:
    start = graph.people.name[graph.edges.src[0]]
    run_query = partial(server.run_query, "g", query, **{"start": start} if query in SINGLE_SOURCE_QUERIES else {})
    seconds, results = time_once(run_query) if query.startswith("delete") else time_median(run_query)
    if results[0]["answer"] != (expected := EXPECTED_RESULTS[query](graph)):
        raise RuntimeError(f"{query}: expected {expected}, found {results[0]['answer']}")
    return seconds


def main() -> None:
    patterns = sys.argv[1:] or ["*"]
    times: dict[str, dict[str, float]] = {}
    for name, generate_edges in GRAPHS.items():
        queries = [
            query for query in EXPECTED_RESULTS if any(fnmatch(f"{query}, {name}", pattern) for pattern in patterns)
        ]
        if queries:
            graph = SocialGraph.generate(generate_edges)
            with start_server() as server:
                times[name] = {"loading": load_graph(server, graph)}
                times[name] |= {query: measure_query(server, graph, query) for query in queries}
    print_header(["Query", *times])
    for query in "loading", *EXPECTED_RESULTS:
        cells = [format_duration(column[query]) if query in column else "" for column in times.values()]
        if any(cells):
            print_row([f"`{query}`", *cells])


if __name__ == "__main__":
    main()
