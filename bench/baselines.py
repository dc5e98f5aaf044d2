"""The fastest installable baseline for each workload.

Each `prepare_` function builds the baseline's graph. It returns the function to time, and a function
that reduces the result to a checksum.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import duckdb
import igraph
import ladybug
import networkit as nk
import numpy as np
import pandas as pd
import rustworkx as rx
from scipy.sparse import csgraph, csr_matrix
from sklearn.preprocessing import normalize
from sparse_dot_topn import sp_matmul_topn

THREADS = 2
ITERATIONS = 20
MAX_K = 20

PreparedWorkload = tuple[Callable[[], Any], Callable[[Any], float]]


@dataclass(frozen=True)
class Dataset:
    """The files of one graph. A name such as "kron20 undirected" ignores edge direction."""

    directory: Path
    name: str

    @property
    def directed(self) -> bool:
        return self.name in ("kron16", "kron20", "kron22", "ratings")

    def get_path(self, suffix: str = "") -> Path:
        return self.directory / f"{self.name.split()[0]}{suffix}.csv"

    @cached_property
    def edges(self) -> pd.DataFrame:
        return pd.read_csv(self.get_path(), engine="pyarrow")

    @cached_property
    def vertex_count(self) -> int:
        return len(pd.read_csv(self.get_path("_vertices"), engine="pyarrow"))

    @cached_property
    def source(self) -> int:
        return int(self.edges.src[0])

    @cached_property
    def start_ids(self) -> list[int]:
        """The 100 smallest ids that have an outgoing edge."""
        return np.flatnonzero(np.bincount(self.edges.src))[:100].tolist()

    def build_matrix(self) -> csr_matrix:
        endpoints = self.edges.src, self.edges.dst
        matrix = csr_matrix((self.edges.weight.astype(float), endpoints), (self.vertex_count, self.vertex_count))
        return matrix if self.directed else matrix + matrix.T

    @cached_property
    def undirected_edges(self) -> tuple[Any, Any]:
        """The endpoints of each edge of the simple undirected graph."""
        endpoints = self.edges[["src", "dst"]].to_numpy()
        keys = np.unique(endpoints.min(axis=1) << 32 | endpoints.max(axis=1))
        return keys >> 32, keys & 0xFFFFFFFF

    def compute_modularity(self, membership: Any) -> float:
        src, dst = (
            np.unique(membership, return_inverse=True)[1][endpoint_ids] for endpoint_ids in self.undirected_edges
        )
        degree_fractions = np.bincount(np.concatenate([src, dst])) / (2 * len(src))
        return (src == dst).mean() - degree_fractions @ degree_fractions


def sum_finite_distances(distances: Any) -> float:
    return sum(distance for distance in distances if distance < 1e300)


def prepare_networkit(
    create_algorithm: Callable[[Any, Dataset], Any],
    compute_checksum: Callable[[Any, Dataset], float],
    *,
    is_simple: bool,
) -> Callable[[Dataset], PreparedWorkload]:
    def prepare_workload(dataset: Dataset) -> PreparedWorkload:
        if is_simple:
            graph = nk.GraphFromCoo(dataset.undirected_edges, dataset.vertex_count)
        else:
            coo = (
                dataset.edges.weight.to_numpy(float),
                (dataset.edges.src.to_numpy(), dataset.edges.dst.to_numpy()),
            )
            graph = nk.GraphFromCoo(coo, dataset.vertex_count, weighted=True, directed=dataset.directed)
        return lambda: create_algorithm(graph, dataset).run(), lambda result: compute_checksum(result, dataset)

    return prepare_workload


def prepare_networkit_pagerank(dataset: Dataset) -> PreparedWorkload:
    graph = nk.GraphFromCoo(
        (dataset.edges.src.to_numpy(), dataset.edges.dst.to_numpy()),
        dataset.vertex_count,
        directed=True,
    )

    def run_pagerank() -> Any:
        algorithm = nk.centrality.PageRank(graph, tol=0)
        algorithm.maxIterations = ITERATIONS
        return algorithm.run()

    return run_pagerank, lambda result: float(np.argmax(result.scores()))


def get_modularity(result: Any, dataset: Dataset) -> float:
    return dataset.compute_modularity(result.getPartition().getVector())


def sum_scores(result: Any, _: Dataset) -> float:
    return sum(result.scores())


def count_triangles(result: Any, dataset: Dataset) -> float:
    degree = np.bincount(np.concatenate(dataset.undirected_edges), minlength=dataset.vertex_count)
    return round(np.dot(result.scores(), degree * (degree - 1)) / 6)


def create_local_clustering(graph: Any, _: Dataset) -> Any:
    return nk.centrality.LocalClusteringCoefficient(graph, turbo=True)


prepare_networkit_dijkstra = prepare_networkit(
    lambda graph, dataset: nk.distance.Dijkstra(graph, dataset.source, False),
    lambda result, _: sum_finite_distances(result.getDistances()),
    is_simple=False,
)
prepare_networkit_wcc = prepare_networkit(
    lambda graph, _: nk.components.ConnectedComponents(graph),
    lambda result, _: result.numberOfComponents(),
    is_simple=True,
)
prepare_networkit_parallel_wcc = prepare_networkit(
    lambda graph, _: nk.components.ParallelConnectedComponents(graph),
    lambda result, _: result.numberOfComponents(),
    is_simple=True,
)
prepare_networkit_triangles = prepare_networkit(create_local_clustering, count_triangles, is_simple=True)
prepare_networkit_clustering = prepare_networkit(create_local_clustering, sum_scores, is_simple=True)
prepare_networkit_cores = prepare_networkit(
    lambda graph, _: nk.centrality.CoreDecomposition(graph), sum_scores, is_simple=True
)
prepare_networkit_louvain = prepare_networkit(lambda graph, _: nk.community.PLM(graph), get_modularity, is_simple=True)
prepare_networkit_leiden = prepare_networkit(
    lambda graph, _: nk.community.ParallelLeiden(graph), get_modularity, is_simple=True
)
prepare_networkit_closeness = prepare_networkit(
    lambda graph, _: nk.centrality.Closeness(graph, True, nk.centrality.ClosenessVariant.GENERALIZED),
    sum_scores,
    is_simple=True,
)


def prepare_scipy_pagerank(dataset: Dataset) -> PreparedWorkload:
    transition_matrix = normalize(dataset.build_matrix().sign(), "l1").T.tocsr().astype(np.float32)

    def run_pagerank() -> Any:
        scores = np.ones(dataset.vertex_count, np.float32)
        for _ in range(ITERATIONS):
            scores = 0.85 * (transition_matrix @ scores) + 0.15
        return scores

    return run_pagerank, lambda scores: scores.sum(dtype=float)


def prepare_scipy_bfs(dataset: Dataset) -> PreparedWorkload:
    adjacency_matrix = dataset.build_matrix()
    return lambda: csgraph.breadth_first_order(adjacency_matrix, dataset.source)[0], len


def prepare_scipy_dijkstra(dataset: Dataset) -> PreparedWorkload:
    adjacency_matrix = dataset.build_matrix()
    return lambda: csgraph.dijkstra(adjacency_matrix, indices=dataset.source), sum_finite_distances


def prepare_scipy_scc(dataset: Dataset) -> PreparedWorkload:
    adjacency_matrix = dataset.build_matrix()
    return lambda: csgraph.connected_components(adjacency_matrix, connection="strong")[0], float


def prepare_rustworkx_wcc(dataset: Dataset) -> PreparedWorkload:
    graph = rx.PyDiGraph()
    graph.add_nodes_from(range(dataset.vertex_count))
    edges = dataset.edges.sort_values(["src", "dst"])
    graph.extend_from_edge_list(list(zip(edges.src.tolist(), edges.dst.tolist(), strict=True)))
    return lambda: rx.number_weakly_connected_components(graph), float


def prepare_igraph_betweenness(dataset: Dataset) -> PreparedWorkload:
    return igraph.Graph(dataset.vertex_count, np.column_stack(dataset.undirected_edges).tolist()).betweenness, sum


def prepare_top_k_search(dataset: Dataset, k: int) -> Callable[[], tuple[Any, Any]]:
    ratings = csr_matrix((dataset.edges.weight.astype(np.float32), (dataset.edges.src, dataset.edges.dst)))

    def search_top_k() -> tuple[Any, Any]:
        unit_vectors = normalize(ratings)
        top_similarities = sp_matmul_topn(
            unit_vectors, unit_vectors.T.tocsr(), top_n=k + 1, sort=True, n_threads=THREADS
        )
        return top_similarities.data.reshape(-1, k + 1)[:, 1:], top_similarities.indices.reshape(-1, k + 1)[:, 1:]

    return search_top_k


def prepare_sparse_cosine(dataset: Dataset) -> PreparedWorkload:
    return prepare_top_k_search(dataset, 10), lambda result_rows: result_rows[0].sum(dtype=float)


def prepare_sparse_knn(dataset: Dataset) -> PreparedWorkload:
    search_top_k, labels = (
        prepare_top_k_search(dataset, MAX_K),
        pd.factorize(pd.read_csv(dataset.get_path("_users")).label)[0],
    )

    def cross_validate() -> Any:
        votes = np.eye(labels.max() + 1, dtype=np.int16)[labels[search_top_k()[1]]]
        # A tie goes to the label that reached its vote count first.
        last_vote = np.maximum.accumulate(votes * np.arange(MAX_K, dtype=np.int16)[:, None], axis=1)
        return ((votes.cumsum(axis=1) * MAX_K - last_vote).argmax(axis=2) == labels[:, None]).mean(axis=0)

    return cross_validate, max


def load_ladybug(dataset: Dataset) -> Any:
    database = ladybug.Connection(ladybug.Database(":memory:", max_num_threads=THREADS))
    database.execute("CREATE NODE TABLE V(id INT64 PRIMARY KEY)")
    database.execute("CREATE REL TABLE E(FROM V TO V, weight INT64)")
    database.execute(f"COPY V FROM '{dataset.get_path('_vertices')}' (header=true)")
    database.execute(f"COPY E FROM '{dataset.get_path()}' (header=true)")
    return database


def load_duckdb(dataset: Dataset) -> Any:
    database = duckdb.connect(config={"threads": THREADS, "autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")
    database.execute(f"CREATE TABLE e AS FROM read_csv('{dataset.get_path()}')")
    return database


get_cached_ladybug, get_cached_duckdb = cache(load_ladybug), cache(load_duckdb)


def prepare_query(load_database: Callable[[Dataset], Any], text: str) -> Callable[[Dataset], PreparedWorkload]:
    """The sum of the first column. A query that takes $id runs once for each start vertex."""

    def prepare_workload(dataset: Dataset) -> PreparedWorkload:
        database, parameter_sets = (
            load_database(dataset),
            [{"id": start} for start in dataset.start_ids] if "$id" in text else [{}],
        )

        def run_queries() -> int:
            results = (database.execute(text, parameters) for parameters in parameter_sets)
            rows = (
                result.get_all() if load_database is get_cached_ladybug else result.fetchall() for result in results
            )
            return sum(int(row[0]) for result_rows in rows for row in result_rows)

        return run_queries, float

    return prepare_workload


ONE_HOP_PATTERN = "MATCH (a:V {id: $id})-[:E]->(b:V)"
ONE_HOP_SQL = "SELECT dst FROM e WHERE src IN"
prepare_one_hop = prepare_query(get_cached_ladybug, f"{ONE_HOP_PATTERN} RETURN count(*)")
prepare_two_hops = prepare_query(get_cached_ladybug, f"{ONE_HOP_PATTERN}-[:E]->(c:V) RETURN count(DISTINCT c)")
prepare_three_hops = prepare_query(
    get_cached_duckdb, f"SELECT count(DISTINCT dst) FROM ({ONE_HOP_SQL} ({ONE_HOP_SQL} ({ONE_HOP_SQL} ($id))))"
)
prepare_top_sums = prepare_query(
    get_cached_duckdb,
    "SELECT sum(weight) AS total FROM e WHERE weight > 128 GROUP BY dst ORDER BY total DESC LIMIT 10",
)
prepare_path_count = prepare_query(get_cached_ladybug, "MATCH (:V)-[:E]->(:V)-[:E]->(:V) RETURN count(*)")
prepare_cycle_count = prepare_query(
    get_cached_ladybug,
    "MATCH (a:V)-[x:E]->(b:V)-[y:E]->(c:V), (c)-[z:E]->(a) "
    "HINT (((a JOIN x) JOIN b) MULTI_JOIN y MULTI_JOIN z) JOIN c RETURN count(*)",
)
