"""Checks the built-in algorithms over HTTP against external reference results.

Usage: algorithms.py [DATA]

DATA is the directory of expected results, ../shared/data by default. Prints a count for each source,
and every case that fails.
"""

import csv
import json
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

from server import ROOT, Server, start_server

Row = Sequence[object]
# A name, and a function that returns the actual and the expected result.
Case = tuple[str, Callable[[], tuple[Any, Any]]]


class Graph:
    """A new graph on the server, for one group of cases."""

    instance_count = 0

    def __init__(self, server: Server, *types: str) -> None:
        Graph.instance_count += 1
        self.server, self.name = server, f"g{Graph.instance_count}"
        changes = " ".join(f"ADD {declaration};" for declaration in types)
        server.run_script(f"CREATE GRAPH {self.name}()")
        self.run_script(f"CREATE SCHEMA_CHANGE JOB types {{ {changes} }}\nRUN SCHEMA_CHANGE JOB types")

    def run_script(self, script: str) -> None:
        self.server.run_script(f"USE GRAPH {self.name}\n{script}")

    def load_rows(self, target: str, rows: Iterable[Row]) -> None:
        """Loads rows into `VERTEX name` or `EDGE name`."""
        table = list(rows)
        if table:
            job, fields = target.replace(" ", "_"), ", ".join(f"${column}" for column in range(len(table[0])))
            job_body = f"DEFINE FILENAME f; LOAD f TO {target} VALUES ({fields});"
            self.run_script(f"CREATE LOADING JOB {job} {{ {job_body} }}")
            csv_text = "".join(",".join(map(str, row)) + "\n" for row in table)
            self.server.upload_lines(self.name, job, "f", csv_text.encode())

    def get_prints(self, query: str, parameters: Mapping[str, object]) -> Any:
        body = json.dumps(parameters).encode()
        return self.server.get_results("POST", f"/restpp/query/{self.name}/{query}", body)

    def run_query(self, query: str, /, **parameters: object) -> dict[str, Any]:
        return merge_prints(self.get_prints(query, parameters))


def merge_prints(printed_objects: list[dict[str, Any]]) -> dict[str, Any]:
    return {key: value for printed in printed_objects for key, value in printed.items()}


def read_rows(path: Path, has_header: bool = True, separator: str = ",") -> list[list[str]]:
    lines = [line.strip() for line in path.read_text().splitlines()]
    return [row for row in csv.reader(lines, delimiter=separator) if row][has_header:]


def is_close(actual: Any, expected: Any, relative_tolerance: float, absolute_tolerance: float) -> bool:
    is_close_within = partial(is_close, relative_tolerance=relative_tolerance, absolute_tolerance=absolute_tolerance)
    if isinstance(actual, dict) and isinstance(expected, dict):
        return actual.keys() == expected.keys() and all(is_close_within(actual[k], expected[k]) for k in actual)
    if isinstance(actual, list | tuple) and isinstance(expected, list | tuple):
        return len(actual) == len(expected) and all(map(is_close_within, actual, expected))
    if isinstance(actual, int | float) and isinstance(expected, int | float):
        return math.isclose(actual, expected, rel_tol=relative_tolerance, abs_tol=absolute_tolerance)
    return bool(actual == expected)


def get_scores(ranking: list[dict[str, Any]]) -> dict[str, float]:
    return {str(next(iter(entry.values()))): list(entry.values())[-1] for entry in ranking}


def get_last_attributes(vertices: list[dict[str, Any]]) -> dict[str, Any]:
    """The last value that is printed for each vertex."""
    return {vertex["v_id"]: list(vertex["attributes"].values())[-1] for vertex in vertices}


def group_by_label(labels: Mapping[str, object]) -> list[list[str]]:
    groups = defaultdict(list)
    for vertex, label in labels.items():
        groups[label].append(vertex)
    return sorted(map(sorted, groups.values()))


def normalize_order(printed_objects: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Converts lists to mappings, so that the order of ties does not matter."""

    def convert_to_mapping(value: Any) -> Any:
        if not isinstance(value, list):
            return value
        if value and "score" in value[0]:
            return get_scores(value)
        return {json.dumps(entry, sort_keys=True): True for entry in value}

    return [{key: convert_to_mapping(value) for key, value in printed.items()} for printed in printed_objects]


def run_library_case(server: Server, directory: Path, case: dict[str, Any]) -> tuple[Any, Any]:
    vertex_type, edge_type, file_name = case["vertex_type"], case["edge_type"], case["edges"]
    edges = read_rows(directory / file_name, has_header=file_name.startswith("topological"))
    edge_fields = f"FROM {vertex_type}, TO {vertex_type}"
    if file_name.startswith("weighted"):
        # The expected outputs that print edges show the weight a second time, as `size`.
        edge_fields, edges = f"{edge_fields}, weight INT, size INT", [[*row, row[2]] for row in edges]
    reverse = f' WITH REVERSE_EDGE="reverse_{edge_type}"' if case["directed"] else ""
    kind = "DIRECTED" if case["directed"] else "UNDIRECTED"
    graph = Graph(
        server, f"VERTEX {vertex_type} (PRIMARY_ID id STRING)", f"{kind} EDGE {edge_type} ({edge_fields}){reverse}"
    )
    names = {"V20": "twenty", "V8": "eight", "V1": "one", "V0": "zero"}
    vertices = read_rows(directory / f"{names[vertex_type]}_nodes.csv", has_header=False)
    graph.load_rows(f"VERTEX {vertex_type}", vertices)
    graph.load_rows(f"EDGE {edge_type}", edges)
    actual = normalize_order(graph.get_prints(case["query"], case["params"]))
    expected = normalize_order(json.loads((directory / case["baseline"]).read_text()))
    if case["verdict"] != "exact":
        [(key, listed_scores)] = expected[0].items()
        zeros = {row[0]: 0 for row in vertices}
        expected = [{key: case["scores"] if case["verdict"] == "wrong" else zeros | listed_scores}]
    return actual, expected


def list_tigergraph_library_cases(server: Server, data_directory: Path) -> Iterator[Case]:
    directory = data_directory / "tigergraph-library"
    for case in json.loads((directory / "cases.json").read_text()):
        yield case["baseline"], partial(run_library_case, server, directory, case)


def load_graphalytics_graph(server: Server, directory: Path, case: dict[str, Any]) -> Graph:
    def read_case_file(key: str) -> list[list[str]]:
        return read_rows(directory / case[key], has_header=False, separator=" ")

    if "adjacency" in case:
        vertices = [[vertex] for row in read_case_file("adjacency") for vertex in row]
        edges = [[row[0], neighbor, "1"] for row in read_case_file("adjacency") for neighbor in row[1:]]
    else:
        vertices, edges = read_case_file("vertices"), read_case_file("edges")
    kind = "DIRECTED" if case["directed"] else "UNDIRECTED"
    edge = f"{kind} EDGE E (FROM V, TO V, weight DOUBLE)"
    graph = Graph(server, "VERTEX V (PRIMARY_ID id INT)", edge)
    graph.load_rows("VERTEX V", vertices)
    graph.load_rows("EDGE E", edges)
    return graph


def run_graphalytics_case(server: Server, directory: Path, case: dict[str, Any]) -> tuple[Any, Any]:
    graph, source = (
        load_graphalytics_graph(server, directory, case),
        format_vertex(case.get("source"), "V"),
    )
    expected = {v: float(value) for v, value in read_rows(directory / case["expected"], False, " ")}
    reached_vertices = {v: distance for v, distance in expected.items() if distance < 1e18}
    match case["algorithm"]:
        case "bfs":
            return get_last_attributes(
                graph.run_query("tg_bfs", v_start=source, max_hops=-1)["Start"]
            ), reached_vertices
        case "sssp":
            actual = graph.run_query("tg_shortest_ss_pos_wt", source=source, weight_attribute="weight")
            return get_last_attributes(actual["component"]), reached_vertices
        case "wcc":
            actual = graph.run_query("tg_wcc", print_limit=-1)
            return group_by_label(get_last_attributes(actual["Start"])), group_by_label(expected)
        case "cdlp":
            actual = graph.run_query("tg_label_prop", maximum_iteration=case["iterations"], print_limit=-1)
            return group_by_label(get_last_attributes(actual["Start"])), group_by_label(expected)
        case "lcc":
            return get_scores(graph.run_query("tg_lcc", top_k=-1)["top_scores"]), expected
    # This file contains converged values, since its graph has sinks.
    iterations = 200 if case["expected"] == "pr/dir-output" else case["iterations"]
    actual = graph.run_query(
        "tg_pagerank", max_change=0, maximum_iteration=iterations, damping=case["damping"], top_k=-1
    )
    ranks = get_scores(actual["@@top_scores_heap"])
    return {v: rank / sum(ranks.values()) for v, rank in ranks.items()}, expected


def list_graphalytics_cases(server: Server, data_directory: Path) -> Iterator[Case]:
    directory = data_directory / "graphalytics"
    for case in json.loads((directory / "cases.json").read_text()):
        if not case.get("skip"):
            yield case["expected"], partial(run_graphalytics_case, server, directory, case)


def format_vertex(name: object, vertex_type: str) -> dict[str, str]:
    return {"id": str(name), "type": vertex_type}


def run_movies_case(graph: Graph, case: dict[str, Any]) -> tuple[Any, Any]:
    query, parameters = case["query"], dict(case["params"])
    if "source" in parameters:
        parameters["source"] = format_vertex(parameters["source"], "Person")
    if "jaccard" not in query:
        parameters["weight_attribute"] = "weight"
    if "knn" in query:
        parameters["label"] = "known_label"
    actual, expected = graph.run_query(query, **parameters), case.get("contract", case["published"])
    if query.endswith("_cv"):
        return actual, expected
    [result] = actual.values()
    return result if isinstance(result, str) else get_last_attributes(result), expected


def list_movies_cases(server: Server, data_directory: Path) -> Iterator[Case]:
    reference, graphs = json.loads((data_directory / "movies/expected.json").read_text()), {}
    for name, labels in reference["labels"].items():
        graphs[name] = Graph(
            server,
            "VERTEX Person (PRIMARY_ID id STRING, known_label STRING)",
            "VERTEX Movie (PRIMARY_ID id STRING)",
            "DIRECTED EDGE Likes (FROM Person, TO Movie, weight FLOAT)",
        )
        graphs[name].load_rows("VERTEX Person", labels.items())
        likes = read_rows(data_directory / "movies/likes.csv")
        graphs[name].load_rows("EDGE Likes", ([row[0], row[2], row[1]] for row in likes))
    for case in reference["cases"]:
        graph = graphs[case.get("labels", "docs")]
        yield f"{case['query']} {case['params']}", partial(run_movies_case, graph, case)


def load_social_graph(server: Server, file: Path) -> Graph:
    rows = read_rows(file)
    if file.name.startswith("shortest"):
        edge = "DIRECTED EDGE LinkTo (FROM Node, TO Node, weight FLOAT)"
        graph = Graph(server, "VERTEX Node (PRIMARY_ID id STRING)", edge)
        graph.load_rows("EDGE LinkTo", (row[:3] for row in rows))
        return graph
    graph = Graph(
        server,
        "VERTEX Person (PRIMARY_ID id STRING)",
        'DIRECTED EDGE Friend (FROM Person, TO Person, weight FLOAT) WITH REVERSE_EDGE="Also_Friend"',
        "UNDIRECTED EDGE Coworker (FROM Person, TO Person, weight FLOAT)",
    )
    graph.load_rows("VERTEX Person", ([name] for row in rows for name in row[:3] if name))
    for edge, column in ("Friend", 1), ("Coworker", 2):
        edges = ([row[0], row[column], row[3] or 0] for row in rows if row[column])
        graph.load_rows(f"EDGE {edge}", edges)
    return graph


def run_social_case(server: Server, directory: Path, case: dict[str, Any]) -> tuple[Any, Any]:
    actual = load_social_graph(server, directory / case["data"]).run_query(case["query"], **case["params"])
    expected, first_value = case.get("contract", case["published"]), next(iter(actual.values()))
    match case["query"].removeprefix("tg_"):
        case "pagerank" | "pagerank_pers" | "closeness_cent":
            return get_scores(first_value), expected
        case "wcc" | "label_prop":
            return group_by_label(get_last_attributes(actual["Start"])), sorted(map(sorted, expected))
        case "mst":
            edges = [
                (edge_row["from_id"], edge_row["to_id"], edge_row["attributes"]["weight"]) for edge_row in actual["mst"]
            ]
            tree, published = (
                [(sorted(edge_row[:2]), edge_row[2]) for edge_row in edge_list] for edge_list in (edges, expected)
            )
            return sorted(tree), sorted(published)
        case "cosine_nbor_ap_batch":
            return {name: get_scores(heap) for name, heap in get_last_attributes(first_value).items()}, expected
        case "shortest_ss_pos_wt" | "shortest_ss_any_wt":
            reached_vertices = actual["component"]
            return {v["v_id"]: next(iter(v["attributes"].values())) for v in reached_vertices}, expected
    return first_value, expected


def list_social_cases(server: Server, data_directory: Path) -> Iterator[Case]:
    directory = data_directory / "social"
    for case in json.loads((directory / "expected.json").read_text()):
        yield case["query"], partial(run_social_case, server, directory, case)


def index_by_endpoints(edges: list[dict[str, Any]]) -> dict[tuple[int, ...], Any]:
    return {(int(edge_row["source"]), int(edge_row["target"])): list(edge_row.values())[-1] for edge_row in edges}


def list_karate_cases(server: Server, data_directory: Path) -> Iterator[Case]:
    reference = json.loads((data_directory / "graph-ml/karate_expected.json").read_text())
    edge = "UNDIRECTED EDGE E (FROM V, TO V, weight INT)"
    graph = Graph(server, "VERTEX V (PRIMARY_ID id INT)", edge)
    graph.load_rows("EDGE E", read_rows(data_directory / "graph-ml/karate_edges.csv"))
    run_query, expected_hierarchy = graph.run_query, reference["girvan_newman"]

    def get_pair_score(query: str, first: int, second: int, **arguments: object) -> float:
        actual = run_query(query, source=format_vertex(first, "V"), top_k=-1, **arguments)["vertices"]
        return get_scores(get_last_attributes(actual)[str(first)]).get(str(second), 0)

    def compare_degrees() -> tuple[Any, Any]:
        histogram = {str(degree): count for degree, count in enumerate(reference["degree_histogram"]) if count}
        return run_query("graph_summary")["degrees"], histogram

    def compare_spans() -> tuple[Any, Any]:
        expected = {(u, v): span or -1 for u, v, span in reference["local_bridges_with_span"]}
        return index_by_endpoints(run_query("local_bridges")["edges"]), expected

    def compare_overlap() -> tuple[Any, Any]:
        actual = index_by_endpoints(run_query("neighborhood_overlap")["edges"])
        return [[u, v, actual[u, v]] for u, v, _ in reference["overlap"]], reference["overlap"]

    def compare_hierarchy() -> tuple[Any, Any]:
        best_partition, bisection = run_query("girvan_newman"), run_query("girvan_newman", community_count=2)
        [(first_edge, betweenness)] = index_by_endpoints(run_query("edge_betweenness", top_k=1)["edges"]).items()
        actual = {
            "first_edge": first_edge,
            "its_betweenness": betweenness,
            "first_split": sorted(map(int, group_by_label(get_last_attributes(bisection["vertices"]))[0])),
            "first_split_modularity": best_partition["hierarchy"][0]["modularity"],
            "best_modularity": best_partition["modularity"],
            "best_parts": best_partition["community_count"],
        }
        return actual, expected_hierarchy

    def compare_cuts() -> tuple[Any, Any]:
        endpoints = {"source": format_vertex(0, "V"), "target": format_vertex(33, "V")}
        actual = {
            f"{scope}_{kind}": run_query("min_cut", weight_attribute=weight, **endpoint_arguments)["cut_weight"]
            for scope, endpoint_arguments in (("global", {}), ("from_0_to_33", endpoints))
            for kind, weight in (("unit", ""), ("weighted", "weight"))
        }
        return actual, reference["min_cut"]

    def get_link_score(first: int, second: int, method: str) -> float:
        edges = index_by_endpoints(run_query("anomalous_edges", method=method, top_k=-1)["edges"])
        if (first, second) not in edges:
            return get_pair_score("predict_links", first, second, method=method)
        # For an adjacent pair, the expected degrees include the edge, as in TigerGraph's queries.
        endpoints = {"v_source": format_vertex(first, "V"), "v_target": format_vertex(second, "V")}
        if method == "preferential":
            return run_query("preferential_attachment", **endpoints)["closeness"]
        if method == "jaccard":
            return get_last_attributes(run_query("jaccard_nbor_ss", source=endpoints["v_source"])["Others"])[
                str(second)
            ]
        return edges[first, second]

    def compare_link_scores(expected: dict[str, Any]) -> tuple[Any, Any]:
        first, second = expected["pair"]
        methods = {key: key.removesuffix("_ln") for key in expected if key != "pair"}
        actual = {key: get_link_score(first, second, method) for key, method in methods.items()}
        return actual, {key: expected[key] for key in methods}

    def compare_recursive_similarity(query: str, expected: list[Any]) -> tuple[Any, Any]:
        convergence_arguments = {"max_change": 1e-8, "maximum_iteration": 300}
        return [[u, v, get_pair_score(query, u, v, **convergence_arguments)] for u, v, _ in expected], expected

    yield "graphlets", lambda: (run_query("graphlets")["graphlets"], reference["graphlets"])
    yield "diameter", lambda: (run_query("diameter")["diameter"], reference["diameter"])
    yield (
        "bridges",
        lambda: (list(index_by_endpoints(run_query("bridges")["edges"])), reference["bridges"]),
    )
    yield from (
        (case.__name__, case)
        for case in (
            compare_degrees,
            compare_spans,
            compare_overlap,
            compare_hierarchy,
            compare_cuts,
        )
    )
    yield from ((f"links {row['pair']}", partial(compare_link_scores, row)) for row in reference["link_scores"])
    yield "simrank", partial(compare_recursive_similarity, "simrank", reference["simrank_c_0.8"])
    yield "rolesim", partial(compare_recursive_similarity, "rolesim", reference["rolesim_beta_0.1"])


def list_college_msg_cases(server: Server, data_directory: Path) -> Iterator[Case]:
    reference = json.loads((data_directory / "graph-ml/college_msg_expected.json").read_text())
    edge = "DIRECTED EDGE E (FROM V, TO V, DISCRIMINATOR(line INT), sent INT)"
    graph = Graph(server, "VERTEX V (PRIMARY_ID id INT)", edge)
    messages = enumerate(read_rows(data_directory / "graph-ml/college_msg.csv"))
    graph.load_rows("EDGE E", ([u, v, line, sent] for line, (u, v, sent) in messages))

    def compare_prediction() -> tuple[Any, Any]:
        actual = graph.run_query("evaluate_links", time_attribute="sent")
        aucs = {row["method"]: round(row["auc"], 4) for row in actual["methods"]}
        actual["auc"] = {method: aucs[method] for method in reference["auc"]}
        keys = "train_edges", "candidates", "positives", "auc"
        return [actual[key] for key in keys], [reference[key] for key in keys]

    def compare_windows() -> tuple[Any, Any]:
        actual = graph.run_query("graph_changes", time_attribute="sent", window=28 * 86400)["windows"]
        rows = [{k.replace("edges", "arcs"): count for k, count in window.items() if k != "start"} for window in actual]
        return rows, reference["windows_28_days"]

    yield from ((case.__name__, case) for case in (compare_prediction, compare_windows))


# Each source of cases, with its relative and absolute tolerance.
SOURCES = [
    (list_tigergraph_library_cases, 1e-5, 1e-7),
    (list_graphalytics_cases, 1e-4, 1e-6),
    (list_movies_cases, 0, 1e-5),
    (list_social_cases, 0, 1e-5),
    (list_karate_cases, 1e-7, 1e-6),
    (list_college_msg_cases, 0, 0),
]


def main() -> None:
    data_directory, failure_count = (
        Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT.parent / "shared/data",
        0,
    )
    with start_server() as server:
        for list_cases, relative_tolerance, absolute_tolerance in SOURCES:
            outcomes = []
            for name, run_case in list_cases(server, data_directory):
                actual, expected = run_case()
                outcomes.append(is_close(actual, expected, relative_tolerance, absolute_tolerance))
                if not outcomes[-1]:
                    print(f"FAILED {name}\n  actual   {actual}\n  expected {expected}")
            print(f"{list_cases.__name__.removeprefix('list_')}: {sum(outcomes)} of {len(outcomes)}")
            failure_count += len(outcomes) - sum(outcomes)
    sys.exit(failure_count > 0)


if __name__ == "__main__":
    main()
