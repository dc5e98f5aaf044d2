"""Times every built-in algorithm on a small and a large graph, beside networkit and igraph.

Usage: algorithms.py DIRECTORY [QUERY ...]

DIRECTORY contains the graphs that graphs.py wrote. This prints the table of docs/algorithms/speed.md,
which gives the method. It fails if the server has an algorithm that has no case here.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import quote, urlencode
from uuid import uuid4

import igraph as ig
import networkit as nk
import numpy as np
import pandas as pd

from server import Server, start_server
from timing import format_duration, print_header, print_row, time_median, time_once

SCHEMA = """
CREATE GRAPH {name}()
USE GRAPH {name}
CREATE SCHEMA_CHANGE JOB types {{
  ADD VERTEX V (PRIMARY_ID id INT, label INT, embeddings LIST<DOUBLE>, known_label STRING);
  ADD UNDIRECTED EDGE E (FROM V, TO V, weight INT);
  ADD DIRECTED EDGE Arc (FROM V, TO V);
}}
RUN SCHEMA_CHANGE JOB types
CREATE LOADING JOB load_graph {{
  DEFINE FILENAME vertices;
  DEFINE FILENAME edges;
  LOAD vertices TO VERTEX V VALUES ($0, $1, LIST($2, $3, $4), $5);
  LOAD edges TO EDGE E VALUES ($0, $1, $2), TO EDGE Arc VALUES ($0, $1);
}}
"""

FULL_GRAPHS, SMALL_GRAPHS, SUBGRAPHS = (
    ("small", "lfr"),
    ("part3000", "small"),
    ("part100", "part500"),
)
LARGE_SUBGRAPHS = "part500", "part3000"
# Calls shorter than SHORT_RUN_SECONDS are noisy, so they are repeated SHORT_RUN_COUNT times.
SHORT_RUN_SECONDS, SHORT_RUN_COUNT = 0.01, 101
MAX_RAW_RESPONSE_BYTES = 3000


class Graph:
    """One graph, in Oncilla and in each baseline. `Arc` gives each edge a random direction."""

    def __init__(self, server: Server, directory: Path, name: str) -> None:
        table = pd.read_csv(directory / ("small.csv" if name.startswith("part") else f"{name}.csv"))
        if name.startswith("part"):
            degrees = np.bincount(table[["src", "dst"]].to_numpy().ravel())
            hubs = np.argsort(-degrees, kind="stable")[: int(name[4:]) // 4]
            table = table[table.src.isin(hubs) & table.dst.isin(hubs)].head(int(name[4:]))
        rng = np.random.default_rng(1)
        endpoints = rng.permuted(table[["src", "dst"]].to_numpy(), axis=1)
        # Vertices 0 and 1 are adjacent, and serve as source and target.
        indexes, ids = pd.factorize(endpoints.ravel())
        self.name, self.vertex_count, self.endpoints = name, len(ids), indexes.reshape(-1, 2)
        self.weights = table.weight.to_numpy()
        self.labels = rng.integers(5, size=self.vertex_count)
        vectors = rng.integers(100, size=(self.vertex_count, 3))
        partial_labels = np.where(np.arange(self.vertex_count) % 2, self.labels.astype(str), "")
        server.run_script(SCHEMA.format(name=name))
        for file, columns in {
            "vertices": (np.arange(self.vertex_count), self.labels, vectors, partial_labels),
            "edges": (self.endpoints, self.weights),
        }.items():
            lines = pd.DataFrame(np.column_stack(columns)).to_csv(index=False, header=False)
            server.upload_lines(name, "load_graph", file, lines.encode())
        self.partition = nk.Partition(self.vertex_count, self.labels.tolist())
        self.unweighted, self.weighted = (
            self.build_networkit_graph(),
            self.build_networkit_graph(weighted=True),
        )
        self.directed = self.build_networkit_graph(directed=True)
        self.igraph = ig.Graph(self.vertex_count, self.endpoints, edge_attrs={"weight": self.weights.tolist()})
        self.igraph_directed = ig.Graph(self.vertex_count, self.endpoints, directed=True)

    def build_networkit_graph(self, weighted: bool = False, directed: bool = False) -> Any:
        sources, targets = (np.ascontiguousarray(column) for column in self.endpoints.T)
        edges = self.weights.astype(float), (sources, targets)
        graph = nk.GraphFromCoo(edges, self.vertex_count, weighted, directed)
        graph.indexEdges()
        return graph


Baseline = Callable[[Graph], object]


@dataclass
class Case:
    query: str
    networkit: Baseline | None
    igraph: Baseline | None
    graphs: tuple[str, str]
    # A callable value is called with the graph before each request.
    arguments: dict[str, object]


def create_case(
    query: str,
    networkit: Baseline | None = None,
    igraph: Baseline | None = None,
    graphs: tuple[str, str] = FULL_GRAPHS,
    **arguments: object,
) -> Case:
    return Case(query, networkit, igraph, graphs, arguments)


def create_baseline_arguments(networkit: Baseline | None, igraph: Baseline | None) -> dict[str, Any]:
    return {"networkit": networkit, "igraph": igraph}


def format_vertex_argument(parameter: str, vertex_id: int) -> dict[str, Any]:
    return {parameter: vertex_id, f"{parameter}.type": "V"}


def run_networkit_pagerank(graph: Any) -> object:
    algorithm = nk.centrality.PageRank(graph, tol=0)
    algorithm.maxIterations = 20
    return algorithm.run()


def run_networkit_overlap(graph: Graph) -> object:
    triangles = nk.sparsification.TriangleEdgeScore(graph.unweighted).run().scores()
    return nk.sparsification.JaccardSimilarityAttributizer(graph.unweighted, triangles).getAttribute()


def create_link_index_baseline(index_class: Any) -> Baseline:
    return lambda graph: index_class(graph.unweighted).run(0, 1)


def run_networkit_node2vec(graph: Graph) -> object:
    return nk.embedding.Node2Vec(graph.unweighted, 1, 1, 80, 10, 128).run()


def generate_type_name(_: Graph) -> str:
    return f"New{uuid4().hex}"


centrality, community, distance, link_prediction = (
    nk.centrality,
    nk.community,
    nk.distance,
    nk.linkprediction,
)
NO_PRINTING: dict[str, Any] = {"print_results": "false"}
SINGLE_EDGE_TYPE: dict[str, Any] = {"e_type": "E", **NO_PRINTING}
EDGE_TYPE_SET: dict[str, Any] = {"e_type_set": "E", **NO_PRINTING}
PRINTING: dict[str, Any] = {"e_type_set": "E"}
WEIGHT: dict[str, Any] = {"weight_attribute": "weight"}
ITERATIONS: dict[str, Any] = {"max_change": 0, "maximum_iteration": 20}
SOURCE, PAIR = (
    format_vertex_argument("source", 0),
    format_vertex_argument("v_source", 0) | format_vertex_argument("v_target", 1),
)
PATH_ENDPOINTS = format_vertex_argument("v_source", 0) | format_vertex_argument("target_v", 1)
VECTORS: dict[str, Any] = format_vertex_argument("v1", 0) | {"embedding_attribute": "embeddings"}
GENERATOR_ARGUMENTS: dict[str, Any] = {
    "generators": "erdos_renyi,small_world",
    "graphs_per_class": 20,
    "vertices": lambda g: g.vertex_count,
}

# Baselines that several queries share.
WCC_BASELINES = create_baseline_arguments(
    lambda g: nk.components.ConnectedComponents(g.unweighted).run(),
    lambda g: g.igraph.connected_components(),
)
SCC_BASELINES = create_baseline_arguments(
    lambda g: nk.components.StronglyConnectedComponents(g.directed).run(),
    lambda g: g.igraph_directed.connected_components(),
)
KCORE_BASELINES = create_baseline_arguments(
    lambda g: centrality.CoreDecomposition(g.unweighted).run(), lambda g: g.igraph.coreness()
)
TRIANGLE_BASELINES = create_baseline_arguments(
    lambda g: nk.sparsification.TriangleEdgeScore(g.unweighted).run(),
    lambda g: g.igraph.transitivity_undirected(),
)
BFS_BASELINES = create_baseline_arguments(
    lambda g: distance.BFS(g.unweighted, 0, False).run(), lambda g: g.igraph.distances(0)
)
DIJKSTRA_BASELINES = create_baseline_arguments(
    lambda g: distance.Dijkstra(g.weighted, 0, False).run(),
    lambda g: g.igraph.distances(0, weights="weight"),
)
SPANNING_FOREST_BASELINES = create_baseline_arguments(
    lambda g: nk.graph.KruskalMSF(g.weighted).run(),
    lambda g: g.igraph.spanning_tree("weight", False),
)
INDEPENDENT_SET_BASELINES = create_baseline_arguments(lambda g: nk.independentset.Luby().run(g.unweighted), None)
PATH_BASELINES = create_baseline_arguments(None, lambda g: g.igraph.get_all_simple_paths(0, 1, maxlen=4))
CYCLE_BASELINES = create_baseline_arguments(None, lambda g: g.igraph_directed.simple_cycles(max=3))

CASES = [
    create_case(
        "pagerank",
        lambda g: run_networkit_pagerank(g.unweighted),
        lambda g: g.igraph.pagerank(),
        **SINGLE_EDGE_TYPE,
        **ITERATIONS,
    ),
    create_case(
        "pagerank_wt", lambda g: run_networkit_pagerank(g.weighted), **SINGLE_EDGE_TYPE, **ITERATIONS, **WEIGHT
    ),
    create_case(
        "pagerank_pers",
        igraph=lambda g: g.igraph.personalized_pagerank(reset_vertices=0),
        **SINGLE_EDGE_TYPE,
        **ITERATIONS,
        **format_vertex_argument("source[0]", 0),
    ),
    create_case("pagerank_pers_ap_batch", graphs=LARGE_SUBGRAPHS, **SINGLE_EDGE_TYPE),
    create_case("article_rank", **SINGLE_EDGE_TYPE, **ITERATIONS),
    create_case(
        "degree_cent",
        lambda g: centrality.DegreeCentrality(g.unweighted).run(),
        lambda g: g.igraph.degree(),
        **EDGE_TYPE_SET,
    ),
    create_case(
        "weighted_degree_cent", igraph=lambda g: g.igraph.strength(weights="weight"), **SINGLE_EDGE_TYPE, **WEIGHT
    ),
    create_case(
        "eigenvector_cent",
        lambda g: centrality.EigenvectorCentrality(g.unweighted, 1e-6).run(),
        lambda g: g.igraph.eigenvector_centrality(),
        **EDGE_TYPE_SET,
    ),
    create_case("influence_maximization_greedy", **SINGLE_EDGE_TYPE, **WEIGHT),
    create_case("influence_maximization_CELF", **SINGLE_EDGE_TYPE, **WEIGHT),
    create_case(
        "closeness_cent",
        lambda g: centrality.Closeness(g.unweighted, True, 1).run(),
        lambda g: g.igraph.closeness(),
        SMALL_GRAPHS,
        **EDGE_TYPE_SET,
    ),
    create_case(
        "harmonic_cent",
        lambda g: centrality.HarmonicCloseness(g.unweighted).run(),
        lambda g: g.igraph.harmonic_centrality(),
        SMALL_GRAPHS,
        **EDGE_TYPE_SET,
    ),
    create_case(
        "closeness_cent_approx", lambda g: centrality.ApproxCloseness(g.unweighted, 100).run(), **EDGE_TYPE_SET
    ),
    create_case("betweenness_cent", igraph=lambda g: g.igraph.betweenness(), graphs=SMALL_GRAPHS, **EDGE_TYPE_SET),
    create_case("edge_betweenness", igraph=lambda g: g.igraph.edge_betweenness(), graphs=SMALL_GRAPHS, **EDGE_TYPE_SET),
    create_case("knn_cosine_ss", label="label", **EDGE_TYPE_SET, **SOURCE, **WEIGHT),
    create_case("knn_cosine_all", label="known_label", **EDGE_TYPE_SET, **WEIGHT),
    create_case("knn_cosine_all_sub", label="label", **PRINTING, **SOURCE, **WEIGHT),
    create_case("knn_cosine_cv_sub", v_label="label", **PRINTING, **SOURCE, **WEIGHT),
    create_case("knn_cosine_cv", label="label", **PRINTING, **WEIGHT),
    create_case(
        "greedy_graph_coloring", igraph=lambda g: g.igraph.vertex_coloring_greedy(), print_stats="false", **PRINTING
    ),
    create_case("maximal_indep_set", **INDEPENDENT_SET_BASELINES, **SINGLE_EDGE_TYPE),
    create_case("maximal_indep_set_random", **INDEPENDENT_SET_BASELINES, **EDGE_TYPE_SET),
    create_case("cosine_nbor_ss", **EDGE_TYPE_SET, **SOURCE, **WEIGHT),
    create_case("cosine_nbor_ap_batch", edge_attribute="weight", **SINGLE_EDGE_TYPE),
    create_case("jaccard_nbor_ss", **SINGLE_EDGE_TYPE, **SOURCE),
    create_case("jaccard_nbor_ap_batch", **EDGE_TYPE_SET),
    create_case("simrank", graphs=LARGE_SUBGRAPHS, **EDGE_TYPE_SET),
    create_case("rolesim", graphs=SUBGRAPHS, **EDGE_TYPE_SET),
    create_case("embedding_cosine_similarity", **VECTORS),
    create_case("embedding_pairwise_cosine_similarity", **VECTORS, **format_vertex_argument("v2", 1)),
    create_case("wcc", **WCC_BASELINES, **EDGE_TYPE_SET),
    create_case("wcc_small_world", **WCC_BASELINES, **SINGLE_EDGE_TYPE),
    create_case("scc", **SCC_BASELINES, e_type_set="Arc", **NO_PRINTING),
    create_case("scc_small_world", **SCC_BASELINES, e_type="Arc", **NO_PRINTING),
    create_case(
        "louvain",
        lambda g: community.PLM(g.unweighted).run(),
        lambda g: g.igraph.community_multilevel(),
        weight_attribute="",
        **PRINTING,
    ),
    create_case(
        "leiden",
        lambda g: community.ParallelLeiden(g.unweighted).run(),
        lambda g: g.igraph.community_leiden("modularity"),
        **PRINTING,
    ),
    create_case(
        "label_prop",
        lambda g: community.PLP(g.unweighted).run(),
        lambda g: g.igraph.community_label_propagation(),
        **EDGE_TYPE_SET,
    ),
    create_case("slpa", maximum_iteration=20, **EDGE_TYPE_SET),
    create_case(
        "girvan_newman", igraph=lambda g: g.igraph.community_edge_betweenness(), graphs=SUBGRAPHS, **EDGE_TYPE_SET
    ),
    create_case(
        "modularity",
        lambda g: community.Modularity().getQuality(g.partition, g.unweighted),
        lambda g: g.igraph.modularity(g.labels.tolist()),
        community_attribute="label",
        **PRINTING,
    ),
    create_case("map_equation", e_type="E", result_attribute="label"),
    create_case("kmeans", **SINGLE_EDGE_TYPE),
    create_case("kmeans_sub", k=8, **SINGLE_EDGE_TYPE),
    create_case(
        "min_cut",
        igraph=lambda g: g.igraph.mincut_value(capacity="weight"),
        graphs=LARGE_SUBGRAPHS,
        **EDGE_TYPE_SET,
        **WEIGHT,
    ),
    create_case("kcore", **KCORE_BASELINES, **SINGLE_EDGE_TYPE),
    create_case("cycle_component", **KCORE_BASELINES, **SINGLE_EDGE_TYPE),
    create_case("tri_count", **TRIANGLE_BASELINES, e_type="E"),
    create_case("tri_count_fast", **TRIANGLE_BASELINES, e_type="E"),
    create_case(
        "lcc",
        lambda g: centrality.LocalClusteringCoefficient(g.unweighted, True).run(),
        lambda g: g.igraph.transitivity_local_undirected(),
        **SINGLE_EDGE_TYPE,
    ),
    create_case("bfs", **BFS_BASELINES, max_hops=-1, **EDGE_TYPE_SET, **format_vertex_argument("v_start", 0)),
    create_case("shortest_ss_no_wt", **BFS_BASELINES, **EDGE_TYPE_SET, **SOURCE),
    create_case("max_BFS_depth", **BFS_BASELINES, **PRINTING, **SOURCE),
    create_case("shortest_ss_pos_wt", **DIJKSTRA_BASELINES, **EDGE_TYPE_SET, **SOURCE, **WEIGHT),
    create_case("shortest_ss_pos_wt_tb", **DIJKSTRA_BASELINES, **EDGE_TYPE_SET, **SOURCE, **WEIGHT),
    create_case(
        "shortest_ss_any_wt",
        igraph=lambda g: g.igraph.distances(0, weights="weight", algorithm="bellman_ford"),
        **EDGE_TYPE_SET,
        **SOURCE,
        **WEIGHT,
    ),
    create_case(
        "astar",
        lambda g: distance.BidirectionalDijkstra(g.weighted, 0, 99).run(),
        lambda g: g.igraph.get_shortest_path(0, 99, weights="weight"),
        **PRINTING,
        **WEIGHT,
        **format_vertex_argument("source_vertex", 0),
        **format_vertex_argument("target_vertex", 99),
    ),
    create_case("estimate_diameter", igraph=lambda g: g.igraph.eccentricity(range(10)), **EDGE_TYPE_SET),
    create_case("all_path", **PATH_BASELINES, depth=4, **NO_PRINTING, **PATH_ENDPOINTS),
    create_case("all_path_bidirection", **PATH_BASELINES, depth=2, **EDGE_TYPE_SET, **PATH_ENDPOINTS),
    create_case("cycle_detection", **CYCLE_BASELINES, graphs=SMALL_GRAPHS, depth=3, e_type_set="Arc", **NO_PRINTING),
    create_case(
        "cycle_detection_batch", **CYCLE_BASELINES, graphs=SMALL_GRAPHS, depth=3, e_type_set="Arc", **NO_PRINTING
    ),
    create_case("cycle_detection_count", **CYCLE_BASELINES, graphs=SMALL_GRAPHS, depth=3, e_type_set="Arc"),
    create_case("msf", **SPANNING_FOREST_BASELINES, **EDGE_TYPE_SET, **WEIGHT),
    create_case("mst", **SPANNING_FOREST_BASELINES, **EDGE_TYPE_SET, **WEIGHT),
    create_case(
        "maxflow",
        igraph=lambda g: g.igraph.maxflow_value(0, 99, "weight"),
        cap_attr="weight",
        **EDGE_TYPE_SET,
        **SOURCE,
        **format_vertex_argument("sink", 99),
    ),
    create_case(
        "common_neighbors", create_link_index_baseline(link_prediction.CommonNeighborsIndex), **PRINTING, **PAIR
    ),
    create_case("total_neighbors", create_link_index_baseline(link_prediction.TotalNeighborsIndex), **PRINTING, **PAIR),
    create_case(
        "preferential_attachment",
        create_link_index_baseline(link_prediction.PreferentialAttachmentIndex),
        **PRINTING,
        **PAIR,
    ),
    create_case("adamic_adar", create_link_index_baseline(link_prediction.AdamicAdarIndex), **PRINTING, **PAIR),
    create_case(
        "resource_allocation", create_link_index_baseline(link_prediction.ResourceAllocationIndex), **PRINTING, **PAIR
    ),
    create_case("same_community", community_attribute="label", **PAIR),
    create_case("predict_links", **EDGE_TYPE_SET),
    create_case("evaluate_links", time_attribute="weight", method="common", **PRINTING),
    create_case("anomalous_edges", **EDGE_TYPE_SET),
    create_case("bridges", igraph=lambda g: g.igraph.bridges(), **EDGE_TYPE_SET),
    create_case(
        "articulation_points",
        lambda g: nk.components.BiconnectedComponents(g.unweighted).run(),
        lambda g: g.igraph.articulation_points(),
        **EDGE_TYPE_SET,
    ),
    create_case("local_bridges", graphs=SMALL_GRAPHS, **EDGE_TYPE_SET),
    create_case("neighborhood_overlap", run_networkit_overlap, **EDGE_TYPE_SET),
    create_case("graph_summary", **PRINTING),
    create_case(
        "diameter",
        lambda g: distance.Diameter(g.unweighted, distance.DiameterAlgo.EXACT).run(),
        lambda g: g.igraph.diameter(),
        SMALL_GRAPHS,
        **PRINTING,
    ),
    create_case("persistence", graphs=SUBGRAPHS, **PRINTING),
    create_case("graphlets", igraph=lambda g: g.igraph.motifs_randesu(4), graphs=LARGE_SUBGRAPHS, **PRINTING),
    create_case("graph_changes", time_attribute="weight", window=16, **PRINTING),
    create_case("fastRP", **EDGE_TYPE_SET),
    create_case("weisfeiler_lehman", **SINGLE_EDGE_TYPE),
    create_case(
        "call_features", calls_attribute="", duration_attribute="weight", rejections_attribute="", **EDGE_TYPE_SET
    ),
    create_case("fpm_pre", unify_vertex_type="V", connect_edge="E", ts_attr_name="weight"),
    create_case("fpm", unify_vertex_type="V", support=0.002, print_limit=10),
    create_case("node2vec", run_networkit_node2vec, graphs=LARGE_SUBGRAPHS, **EDGE_TYPE_SET),
    create_case("gcn", graphs=SMALL_GRAPHS, features="embeddings", label="known_label", model="gcn", **EDGE_TYPE_SET),
    create_case("gcn_predict", graphs=SMALL_GRAPHS, model="gcn", **EDGE_TYPE_SET),
    create_case("link_model", graphs=SMALL_GRAPHS, time_attribute="weight", model="links", **PRINTING),
    create_case("link_model_predict", graphs=SMALL_GRAPHS, model="links", **EDGE_TYPE_SET, **SOURCE),
    create_case("fingerprint", **EDGE_TYPE_SET),
    create_case("graph_classifier_cv", graphs=LARGE_SUBGRAPHS, **GENERATOR_ARGUMENTS),
    create_case("graph_classifier_train", graphs=LARGE_SUBGRAPHS, model="shapes", **GENERATOR_ARGUMENTS),
    create_case("graph_classifier_predict", graphs=LARGE_SUBGRAPHS, model="shapes", **EDGE_TYPE_SET),
    create_case("nonlinear_laplacian", graphs=SMALL_GRAPHS, e_type_set="Arc", largest_scc="true", **NO_PRINTING),
    create_case("chung_laplacian", graphs=SMALL_GRAPHS, e_type_set="Arc", largest_scc="true", **NO_PRINTING),
    create_case("conductance", e_type_set="Arc", **format_vertex_argument("members[0]", 0)),
    create_case("rare_categories", graphs=SMALL_GRAPHS, max_share=lambda g: 10 / g.vertex_count, **PRINTING),
    # These come last, since they add types.
    create_case(
        "rewire",
        igraph=lambda g: g.igraph.copy().rewire_edges(100 / len(g.endpoints)),
        edge_type=generate_type_name,
        v_type_set="V",
        **PRINTING,
    ),
    create_case(
        "generate_graph",
        lambda g: nk.generators.BarabasiAlbertGenerator(3, g.vertex_count).generate(),
        lambda g: ig.Graph.Barabasi(g.vertex_count, 3),
        generator="barabasi_albert",
        vertices=lambda g: g.vertex_count,
        vertex_type=generate_type_name,
        edge_type=generate_type_name,
    ),
]
MODEL_COMMANDS = {"list_models", "drop_model"}


def time_adaptively(function: Callable[[], object]) -> float:
    seconds, _ = time_median(function)
    return seconds if seconds > SHORT_RUN_SECONDS else median(time_once(function)[0] for _ in range(SHORT_RUN_COUNT))


def measure_oncilla(server: Server, graph: Graph, case: Case) -> float:
    def build_path() -> str:
        arguments = {k: value(graph) if callable(value) else value for k, value in case.arguments.items()}
        return f"/restpp/query/{graph.name}/{case.query}?{urlencode(arguments, quote_via=quote)}"

    # The first call builds the view, and shows that the arguments are accepted.
    results = server.get_results("GET", first_path := build_path())
    if any(map(callable, case.arguments.values())) or len(str(results)) > MAX_RAW_RESPONSE_BYTES:
        return time_adaptively(lambda: server.get_results("GET", build_path()))
    return time_adaptively(partial(server.get_results_raw, first_path))


def measure_case(server: Server, graph: Graph, case: Case) -> list[str]:
    oncilla_time, baseline_functions = (
        measure_oncilla(server, graph, case),
        {"nk": case.networkit, "ig": case.igraph},
    )
    times = [
        (time_adaptively(partial(baseline, graph)), name) for name, baseline in baseline_functions.items() if baseline
    ]
    if not times:
        return [graph.name, format_duration(oncilla_time), "", ""]
    baseline_time, name = min(times)
    ratio = (
        f"{baseline_time / oncilla_time:.1f}"
        if baseline_time >= oncilla_time
        else f"**{baseline_time / oncilla_time:.2f}**"
    )
    return [
        graph.name,
        format_duration(oncilla_time),
        f"{name} {format_duration(baseline_time)}",
        ratio,
    ]


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    directory, selected_queries = Path(sys.argv[1]), sys.argv[2:]
    with start_server("--query-timeout", "600") as server:
        names = {algorithm["name"] for algorithm in server.get_results("GET", "/api/algorithms")}
        if missing_names := names - MODEL_COMMANDS - {case.query for case in CASES}:
            sys.exit(f"These algorithms have no benchmark case: {', '.join(sorted(missing_names))}")
        get_graph = cache(partial(Graph, server, directory))
        round_trip_time = measure_oncilla(server, get_graph("part100"), create_case("list_models"))
        print(f"The round trip of a built-in that does no work takes {format_duration(round_trip_time)}.\n")
        print_header(["Query", *["Graph", "Oncilla", "Baseline", "Ratio"] * 2])
        for case in (case for case in CASES if not selected_queries or case.query in selected_queries):
            small_cells, large_cells = (measure_case(server, get_graph(name), case) for name in case.graphs)
            print_row([f"`{case.query}`", *small_cells, *large_cells])


if __name__ == "__main__":
    main()
