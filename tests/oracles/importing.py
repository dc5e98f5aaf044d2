"""Public graphs import with their published counts, and other programs read their exports.

Usage: importing.py DATA_DIRECTORY
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import networkx as nx
import pandas as pd

from server import Server, get_binary_path, start_server

# The direction, and the counts of vertices and edges that each data set's description gives.
GRAPHS = {
    "karate": ("--undirected", 34, 78),
    "cora": ("--undirected", 2708, 5278),
    "mutag": ("--undirected", 3371, 3721),
    "florida_bay": ("--directed", 128, 2106),
    "email_eu_core": ("--directed", 1005, 25571),
    "college_msg": ("--directed", 1899, 59835),
    "rare": ("--undirected", 1000, 5103),
}


def run_oncilla(server: Server, *arguments: str | Path) -> None:
    process = subprocess.run([get_binary_path(), *arguments, "--url", server.url], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def normalize_rows(table: pd.DataFrame, is_directed: bool) -> list[tuple[object, ...]]:
    """Sorts the rows, and the endpoints of each undirected edge."""
    records = table.fillna("").itertuples(index=False)
    return sorted(tuple(row) if is_directed else (*sorted(row[:2]), *row[2:]) for row in records)


def check_round_trip(server: Server, data_directory: Path, output_directory: Path, name: str) -> None:
    direction, vertex_count, edge_count = GRAPHS[name]
    is_directed, vertex_file = direction == "--directed", data_directory / f"{name}_vertices.csv"
    edge_file = data_directory / (f"{name}_edges.csv" if vertex_file.exists() else f"{name}.csv")
    vertex_arguments: list[str | Path] = ["--vertices", vertex_file] if vertex_file.exists() else []
    run_oncilla(server, "import", name, "--edges", edge_file, *vertex_arguments, direction)

    for file_format in ["parquet", "graphml"]:
        run_oncilla(
            server,
            "export",
            name,
            "--format",
            file_format,
            "--output",
            output_directory / file_format,
        )
    graph = nx.read_graphml(output_directory / "graphml" / f"{name}.graphml")
    actual = (graph.is_directed(), graph.number_of_nodes(), graph.number_of_edges())
    assert actual == (is_directed, vertex_count, edge_count), (name, actual)
    for file, is_ordered in [(edge_file, is_directed), (vertex_file, True)]:
        if file.exists():
            original_table, path = (
                pd.read_csv(file),
                output_directory / "parquet" / f"{file.stem}.parquet",
            )
            for exported_table in [pd.read_parquet(path), duckdb.read_parquet(str(path)).df()]:
                assert normalize_rows(exported_table[original_table.columns], is_ordered) == normalize_rows(
                    original_table, is_ordered
                ), file
    print(f"{name}: {vertex_count} vertices and {edge_count} edges, imported and exported")


def main() -> None:
    with start_server() as server, TemporaryDirectory() as output_directory:
        for name in GRAPHS:
            check_round_trip(server, Path(sys.argv[1]) / "graph-ml", Path(output_directory) / name, name)


if __name__ == "__main__":
    main()
