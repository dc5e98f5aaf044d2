"""Measures the machine learning built-ins through HTTP, and prints each result beside its target.

python bench/learning.py --data DIR            every row, with the baseline and the large runs
python bench/learning.py --data DIR --quick    the quick rows; fails if a target is missed
"""

import argparse
import csv
import itertools
import json
import math
import os
import statistics
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from server import Server, start_server
from timing import print_header, print_row, time_once

FIVE_GENERATORS = "forest_fire,barabasi_albert,erdos_renyi,rmat,small_world"
RARE_PRIORS = "1:0.02,2:0.01"


@dataclass(frozen=True)
class Measurement:
    label: str
    measured: str
    target: str
    is_met: bool


def expect_at_least(label: str, value: float, target: float) -> Measurement:
    return Measurement(label, f"{value:.5g}", f">= {target:g}", value >= target)


def expect_at_most(label: str, value: float, target: float) -> Measurement:
    return Measurement(label, f"{value:.5g}", f"<= {target:g}", value <= target)


def report_value(label: str, measured: str) -> Measurement:
    return Measurement(label, measured, "", True)


class Graph:
    """A graph on the server with one vertex type, V, and one edge type, E."""

    name_counter = itertools.count()

    def __init__(
        self,
        server: Server,
        attributes: str = "",
        edge_attributes: str = "",
        directed: bool = False,
    ) -> None:
        self.server, self.name = server, f"g{next(self.name_counter)}"
        vertex_fields = ", ".join(filter(None, ["PRIMARY_ID id INT", attributes]))
        edge_fields = ", ".join(filter(None, ["FROM V, TO V", edge_attributes]))
        server.run_script(f"""
            CREATE GRAPH {self.name}()
            CREATE SCHEMA_CHANGE JOB types FOR GRAPH {self.name} {{
              ADD VERTEX V({vertex_fields});
              ADD {"" if directed else "UN"}DIRECTED EDGE E({edge_fields});
            }}
            USE GRAPH {self.name}
            RUN SCHEMA_CHANGE JOB types""")

    def load_rows(self, target: str, rows: Iterable[Sequence[object]]) -> "Graph":
        """Loads rows into `VERTEX V` or `EDGE E`, column by column."""
        table, job = list(rows), f"load{next(self.name_counter)}"
        values = ", ".join(f"${column}" for column in range(len(table[0])))
        self.server.run_script(f"""USE GRAPH {self.name}
            CREATE LOADING JOB {job} FOR GRAPH {self.name} {{
              DEFINE FILENAME f; LOAD f TO {target} VALUES ({values});
            }}""")
        self.server.upload_lines(self.name, job, "f", "".join(",".join(map(str, row)) + "\n" for row in table).encode())
        return self

    def get_prints(self, query: str, **arguments: object) -> list[dict[str, Any]]:
        return list(
            self.server.get_results("POST", f"/restpp/query/{self.name}/{query}", json.dumps(arguments).encode())
        )

    def run_query(self, query: str, **arguments: object) -> dict[str, Any]:
        return {key: value for printed in self.get_prints(query, **arguments) for key, value in printed.items()}


@dataclass(frozen=True)
class Fixture:
    server: Server
    data_directory: Path

    def read_rows(self, name: str) -> list[list[str]]:
        with (self.data_directory / f"{name}.csv").open() as file:
            return list(csv.reader(file))[1:]

    def get_peak_mebibytes(self) -> int:
        return int(Path(f"/proc/{self.server.pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10

    def read_expected(self, name: str) -> Any:
        return json.loads((self.data_directory / f"{name}_expected.json").read_text())

    def load_edge_list(self, name: str, directed: bool = False) -> Graph:
        return Graph(self.server, directed=directed).load_rows(
            "EDGE E", (row[:2] for row in self.read_rows(f"{name}_edges"))
        )

    def load_cora(self) -> Graph:
        graph = Graph(self.server, "label STRING, part STRING, words STRING")
        return graph.load_rows("VERTEX V", self.read_rows("cora_vertices")).load_rows(
            "EDGE E", self.read_rows("cora_edges")
        )

    def compute_cora_accuracy(self, vectors: Sequence[Any]) -> float:
        """The test accuracy of a logistic regression that is fitted on the training vertices."""
        features, (_, labels, parts, _) = (
            np.array(vectors),
            np.array(self.read_rows("cora_vertices")).T,
        )
        model = LogisticRegression(max_iter=1000).fit(features[parts == "train"], labels[parts == "train"])
        return float(model.score(features[parts == "test"], labels[parts == "test"]))


def measure_node2vec(fixture: Fixture) -> Iterator[Measurement]:
    graph = fixture.load_cora()
    runs = (graph.run_query("node2vec", random_state=seed, print_limit=-1)["embeddings"] for seed in range(3))
    accuracy_values = (
        fixture.compute_cora_accuracy([vertex["attributes"]["embedding"] for vertex in run]) for run in runs
    )
    yield expect_at_least("Cora, logistic regression, mean of 3", statistics.mean(accuracy_values), 0.67)


def measure_node2vec_baseline(fixture: Fixture) -> Iterator[Measurement]:
    import fastnode2vec

    graph = fixture.load_cora()
    edges = fastnode2vec.Graph(fixture.read_rows("cora_edges"), directed=False, weighted=False, verbose=False)

    def train_baseline(walk_count: int) -> Any:
        model = fastnode2vec.Node2Vec(edges, dim=128, walk_length=80, window=10, workers=os.cpu_count())
        model.train(epochs=walk_count, verbose=False)
        return model

    train_baseline(1)  # Triggers JIT compilation before the timed run.
    baseline_time, model = time_once(lambda: train_baseline(10))
    oncilla_time, _ = time_once(lambda: graph.run_query("node2vec", result_attribute="embedding", print_results=False))
    yield expect_at_least(
        f"Cora, speedup over fastnode2vec ({oncilla_time:.1f} s, {baseline_time:.1f} s)",
        baseline_time / oncilla_time,
        2,
    )
    vectors = [model.wv[row[0]] for row in fixture.read_rows("cora_vertices")]
    yield report_value(
        "Cora, logistic regression on fastnode2vec, one run",
        f"{fixture.compute_cora_accuracy(vectors):.5g}",
    )


def measure_gcn(fixture: Fixture) -> Iterator[Measurement]:
    graph = fixture.load_cora()
    runs = (
        graph.run_query("gcn", features="words", label="label", split="part", random_state=seed) for seed in range(10)
    )
    yield expect_at_least("Cora, mean of 10", statistics.mean(run["test_accuracy"] for run in runs), 0.81)
    members = (
        [id, club, "train" if id in ("0", "33") else "test"] for id, club in fixture.read_rows("karate_vertices")
    )
    graph = Graph(fixture.server, "club STRING, part STRING").load_rows("VERTEX V", members)
    graph.load_rows("EDGE E", (row[:2] for row in fixture.read_rows("karate_edges")))
    accuracy = graph.run_query("gcn", label="club", split="part")["test_accuracy"]
    yield expect_at_most("Karate, one label per club, misclassified", round(32 * (1 - accuracy)), 2)


def measure_link_model(fixture: Fixture) -> Iterator[Measurement]:
    messages = fixture.read_rows("college_msg")
    graph = Graph(fixture.server, edge_attributes="DISCRIMINATOR(sent INT)", directed=True).load_rows(
        "EDGE E", messages
    )
    split_time = int(messages[fixture.read_expected("college_msg")["train_rows"]][2])
    result = graph.run_query("link_model", time_attribute="sent", split_time=split_time)
    yield expect_at_least("CollegeMsg, AUC", result["auc"], 0.85)
    result = graph.run_query("link_model", time_attribute="sent", split_time=split_time, recency=False)
    yield report_value("CollegeMsg, AUC without recency", f"{result['auc']:.5g}")
    yield report_value(
        "CollegeMsg, AUC of the best single score",
        f"{max(result['single_score_auc'].values()):.5g}",
    )


def measure_fingerprint(fixture: Fixture) -> Iterator[Measurement]:
    pairs = zip(
        fixture.load_edge_list("karate").run_query("fingerprint")["fingerprint"],
        fixture.read_expected("karate")["fingerprint"],
        strict=True,
    )
    yield expect_at_most("Karate, largest error", max(abs(actual - reference) for actual, reference in pairs), 1e-6)


def cross_validate(graph: Graph, **arguments: object) -> dict[str, float]:
    return {result["method"]: result["accuracy"] for result in graph.get_prints("graph_classifier_cv", **arguments)}


def report_classifiers(label: str, accuracies: dict[str, float], target: float) -> Iterator[Measurement]:
    yield expect_at_least(f"{label}, network", accuracies["network"], target)
    yield report_value(f"{label}, SVM", f"{accuracies['svm']:.5g}")


def measure_graph_classifier(fixture: Fixture) -> Iterator[Measurement]:
    labels = {row[0]: row[1] for row in fixture.read_rows("mutag_graphs")}
    atoms = ([id, molecule, labels[molecule]] for id, molecule, _ in fixture.read_rows("mutag_vertices"))
    graph = Graph(fixture.server, "molecule INT, label INT").load_rows("VERTEX V", atoms)
    graph.load_rows("EDGE E", (row[:2] for row in fixture.read_rows("mutag_edges")))
    runs = [cross_validate(graph, graph_attribute="molecule", label="label", random_state=seed) for seed in range(10)]
    means = {method: statistics.mean(run[method] for run in runs) for method in ("network", "svm")}
    summary = f"network {means['network']:.3f}, SVM {means['svm']:.3f}"
    yield expect_at_least(f"MUTAG, the better model, mean of 10 ({summary})", max(means.values()), 0.87)
    accuracies = cross_validate(graph, generators=FIVE_GENERATORS, graphs_per_class=500)
    yield from report_classifiers("Five generators, 2,500 graphs", accuracies, 0.995)
    accuracies = cross_validate(graph, generators="forest_fire,rewired", graphs_per_class=500)
    yield from report_classifiers("Rewired or not, 1,000 graphs", accuracies, 0.98)


def measure_graph_classifier_large(fixture: Fixture) -> Iterator[Measurement]:
    accuracies = cross_validate(Graph(fixture.server), generators=FIVE_GENERATORS, graphs_per_class=10_000)
    yield from report_classifiers("Five generators, 50,000 graphs", accuracies, 0.995)
    yield report_value("The server's peak memory", f"{fixture.get_peak_mebibytes()} MiB")


def measure_generators(fixture: Fixture) -> Iterator[Measurement]:
    graph = Graph(fixture.server)

    def compute_relative_error(vertex_type: str, edge_type: str, statistic: str, expected: float) -> float:
        result = graph.run_query("fingerprint", v_type_set=[vertex_type], e_type_set=[edge_type])
        return float(abs(result["fingerprint"][result["names"].index(statistic)] / expected - 1))

    for name in ("erdos_renyi", "barabasi_albert", "small_world"):
        graph.run_query(
            "generate_graph",
            generator=name,
            vertex_type=name,
            edge_type=f"{name}_edge",
            vertices=20_000,
        )
    yield expect_at_most(
        "Erdős-Rényi, relative error of the degree variance against Poisson's",
        compute_relative_error("erdos_renyi", "erdos_renyi_edge", "degree_variance", 8),
        0.05,
    )
    yield expect_at_most(
        "Barabási-Albert, relative error of the median degree against 4",
        compute_relative_error("barabasi_albert", "barabasi_albert_edge", "degree_median", 4),
        0,
    )
    expected_clustering = 0.6 * 0.9**3
    yield expect_at_most(
        "Small world, relative error of the clustering against 0.6 (1 - p)³",
        compute_relative_error("small_world", "small_world_edge", "global_clustering", expected_clustering),
        0.05,
    )
    graph.run_query("rewire", edge_type="moved", moves=20_000, v_type_set=["small_world"])
    # A triangle of the ring survives if none of its three edges is redrawn or moved.
    expected_triangles = 60_000 * 0.9**3 / math.e
    yield expect_at_most(
        "Rewired, relative error of the triangle count against its expectation",
        compute_relative_error("small_world", "moved", "triangles", expected_triangles),
        0.05,
    )


def measure_spectra(fixture: Fixture) -> Iterator[Measurement]:
    errors: dict[str, list[float]] = {"steps": [], "best": [], "chung": [], "cut": []}
    violated_bound_count = 0
    for case in fixture.read_expected("spectral")["small"]:
        sqrt_degrees = np.sqrt(np.bincount(np.ravel(case["arcs"])))
        initial_values = (
            [vertex, math.sin(vertex + 1) / sqrt_degree] for vertex, sqrt_degree in enumerate(sqrt_degrees)
        )
        graph = (
            Graph(fixture.server, "y DOUBLE", directed=True)
            .load_rows("VERTEX V", initial_values)
            .load_rows("EDGE E", case["arcs"])
        )
        ten_step_result = graph.run_query("nonlinear_laplacian", start_attribute="y", maximum_iteration=10)
        errors["steps"].append(ten_step_result["eigenvalue"] - case["rayleigh_after_10_steps"])
        for vertex in ten_step_result["ordering"]:
            index = int(vertex["v_id"])
            errors["steps"].append(
                vertex["attributes"]["embedding"][0] * sqrt_degrees[index] - case["x_after_10_steps"][index]
            )
        multi_start_result = graph.run_query("nonlinear_laplacian", starts=64)
        errors["best"].append(multi_start_result["eigenvalue"] - case["lambda_best_of_64"])
        errors["chung"].append(graph.run_query("chung_laplacian")["eigenvalue"] - case["chung_lambda"])
        members = [{"id": str(vertex), "type": "V"} for vertex in case["best_set"]]
        errors["cut"].append(graph.run_query("conductance", members=members)["out_conductance"] - case["conductance"])
        if case["name"] == "planted_one_way":
            errors["cut"].append(multi_start_result["conductance"] - 1 / 84)
        lower_bound, upper_bound = multi_start_result["eigenvalue"] / 2, 2 * math.sqrt(multi_start_result["eigenvalue"])
        violated_bound_count += (
            not lower_bound <= case["conductance"] <= multi_start_result["conductance"] + 1e-9 <= upper_bound
        )
    for name, reference in fixture.read_expected("spectral")["largest_strong_component"].items():
        graph = fixture.load_edge_list(name, directed=True)
        nonlinear_result, chung_result = (
            graph.run_query(query, largest_scc=True) for query in ("nonlinear_laplacian", "chung_laplacian")
        )
        errors["chung"].append(chung_result["eigenvalue"] - reference["chung_lambda"])
        target = 0.0095 if name == "florida_bay" else reference["chung_sweep_conductance"]
        yield expect_at_most(
            f"{name}, conductance (Chung's {chung_result['conductance']:.4f})",
            nonlinear_result["conductance"],
            target,
        )
    yield expect_at_most("7 small digraphs, largest error after 10 steps", max(map(abs, errors["steps"])), 1e-8)
    yield expect_at_most("Largest error of the best of 64 starts", max(map(abs, errors["best"])), 1e-6)
    yield expect_at_most("Largest error of Chung's eigenvalue", max(map(abs, errors["chung"])), 1e-8)
    yield expect_at_most("Largest error of a conductance", max(map(abs, errors["cut"])), 1e-8)
    yield expect_at_most("Cheeger bounds violated against brute force", violated_bound_count, 0)


def get_label_queries(result: dict[str, Any]) -> list[tuple[int, int]]:
    return [(int(query["vertex"]), query["score"]) for query in result["queries"]]


def measure_rare_categories(fixture: Fixture) -> Iterator[Measurement]:
    expected = fixture.read_expected("rare")
    graph = Graph(fixture.server, "class INT", "step INT").load_rows("VERTEX V", fixture.read_rows("rare_vertices"))
    graph.load_rows("EDGE E", fixture.read_rows("rare_edges"))
    search_arguments = {
        "priors": RARE_PRIORS,
        "oracle": "class",
        "budget": expected["budget"],
        "time_attribute": "step",
    }
    mismatch_count = 0
    for step in expected["steps"]:
        result = graph.run_query("rare_categories", **search_arguments, optimal_step=step["step"], print_counts=True)
        mismatch_count += not (
            get_label_queries(result) == list(zip(step["queries"], step["scores"], strict=True))
            and result["sum_of_counts"] == list(step["sum_of_counts"].values())
            and np.allclose(result["thresholds"], list(step["threshold"].values()), rtol=1e-6)
        )
    yield expect_at_most("Steps of 11 whose label queries, counts or thresholds differ", mismatch_count, 0)
    reference = expected["li_last_step"]
    actual = get_label_queries(
        graph.run_query("rare_categories", max_share=0.02, oracle="class", budget=len(reference["queries"]))
    )
    reference_queries = zip(reference["queries"], reference["scores"], strict=True)
    yield expect_at_most(
        "Label queries without priors that differ",
        sum(a != b for a, b in zip(actual, reference_queries, strict=True)),
        0,
    )
    queries = graph.run_query("rare_categories", **search_arguments)["queries"]
    yield expect_at_most(f"Label queries at the selected step ({queries[0]['step']})", len(queries), 4)
    yield from measure_rare_update(fixture, 10_000)


def measure_rare_update(fixture: Fixture, vertex_count: int) -> Iterator[Measurement]:
    """Two cliques in a random graph. After one more edge: an update, and a full run on a copy."""
    members = [[vertex, 1 if vertex < 20 else 2 if vertex < 30 else 0] for vertex in range(vertex_count)]
    edges = np.random.default_rng(0).integers(vertex_count, size=(5 * vertex_count, 2)).tolist()
    edges += [*itertools.combinations(range(20), 2), *itertools.combinations(range(20, 30), 2)]
    updated_graph, uncached_graph = (
        Graph(fixture.server, "class INT").load_rows("VERTEX V", members).load_rows("EDGE E", edges) for _ in range(2)
    )
    search_arguments = {"priors": f"1:{20 / vertex_count},2:{10 / vertex_count}", "oracle": "class", "budget": 1}
    updated_graph.run_query("rare_categories", **search_arguments)
    for graph in (updated_graph, uncached_graph):
        graph.load_rows("EDGE E", [[100, 777]])
    (update_time, update_result), (full_time, full_result) = (
        time_once(lambda: updated_graph.run_query("rare_categories", **search_arguments)),
        time_once(lambda: uncached_graph.run_query("rare_categories", **search_arguments)),
    )
    yield expect_at_most(
        f"{vertex_count:,} vertices, an update differs from a full run",
        update_result != full_result,
        0,
    )
    label, speedup = (
        f"{vertex_count:,} vertices, speedup of an update ({update_time:.2f} s, {full_time:.2f} s)",
        full_time / update_time,
    )
    yield (expect_at_least(label, speedup, 10) if vertex_count >= 100_000 else report_value(label, f"{speedup:.3g}"))


def measure_rare_categories_large(fixture: Fixture) -> Iterator[Measurement]:
    yield from measure_rare_update(fixture, 100_000)
    yield report_value("The server's peak memory", f"{fixture.get_peak_mebibytes()} MiB")


QUICK_ROWS = [
    measure_node2vec,
    measure_gcn,
    measure_link_model,
    measure_fingerprint,
    measure_graph_classifier,
    measure_generators,
    measure_spectra,
    measure_rare_categories,
]
SLOW_ROWS = [measure_node2vec_baseline, measure_graph_classifier_large, measure_rare_categories_large]


def main() -> int:
    measure_functions = {
        measure_row.__name__.removeprefix("measure_"): measure_row for measure_row in QUICK_ROWS + SLOW_ROWS
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", nargs="+", choices=measure_functions, default=[], help="run only these rows")
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        help="the directory of the data sets and reference values",
    )
    parser.add_argument("--quick", action="store_true", help="skip the slow rows, and fail if a target is missed")
    options = parser.parse_args()
    has_missed_target = False
    print_header(["Row", "Metric", "Measured", "Target", "Seconds"])
    for measure_row in [measure_functions[name] for name in options.rows] or (
        QUICK_ROWS if options.quick else measure_functions.values()
    ):
        with start_server("--query-timeout", "3600") as server:
            start_time = time.perf_counter()
            for measurement in measure_row(Fixture(server, options.data)):
                target = measurement.target + ("" if measurement.is_met else " **missed**")
                seconds = time.perf_counter() - start_time
                print_row(
                    [
                        measure_row.__name__.removeprefix("measure_"),
                        measurement.label,
                        measurement.measured,
                        target,
                        f"{seconds:.1f}",
                    ]
                )
                has_missed_target |= not measurement.is_met
                start_time = time.perf_counter()
    return int(options.quick and has_missed_target)


if __name__ == "__main__":
    sys.exit(main())
