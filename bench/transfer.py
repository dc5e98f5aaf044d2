"""Time import and export in each format, at two sizes ten times apart.

Usage: transfer.py [EDGES]

EDGES is the smaller size, 200,000 by default. A graph has a vertex for every ten edges, and a
weight on each edge. Each command runs as a separate process on a data directory. An import's time
includes syncing its commit, and an export's includes opening the directory. Memory is the peak RSS.
"""

import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from server import get_binary_path
from timing import format_duration, print_header, print_row, time_median

FORMATS = ["csv", "jsonl", "parquet", "graphml"]

# A child's peak RSS starts at its parent's RSS, so a small process starts the command.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_edges(path: Path, edge_count: int, id_type: str) -> None:
    """Write `edge_count` shuffled edges to `path`, with ten distinct targets per vertex."""
    vertex_count, prefix = edge_count // 10, "'user-' ||" if id_type == "string" else ""
    duckdb.sql(f"""
        COPY (
          SELECT {prefix} (i // 10) AS source,
                 {prefix} ((hash(i // 10) % {vertex_count} + i % 10 * 7) % {vertex_count}) AS target,
                 hash(i) % 1000 / 8 AS weight
          FROM range({edge_count}) AS lines(i) ORDER BY hash(i)
        ) TO '{path}'
    """)


def measure_peak_bytes(binary_path: Path, output_directory: Path, *arguments: str | Path) -> int:
    shutil.rmtree(output_directory, ignore_errors=True)
    command = [
        sys.executable,
        "-S",
        "-c",
        PEAK_MEMORY_SCRIPT,
        binary_path,
        *arguments,
        output_directory,
    ]
    process = subprocess.run([str(argument) for argument in command], capture_output=True, text=True)
    if process.returncode != 0:
        raise RuntimeError(process.stderr)
    return int(process.stdout) * 1024


def measure_formats(
    run_command: Callable[..., int], directory: Path, edge_count: int, id_type: str
) -> dict[str, tuple[float, int]]:
    edge_file, data_directory, export_directory, import_directory = (
        directory / name for name in ["links.csv", "data", "out", "copy"]
    )
    write_edges(edge_file, edge_count, id_type)
    run_command(data_directory, "import", "g", "--edges", edge_file, "--data-dir")
    results = {}
    for file_format in FORMATS:
        run_export = partial(
            run_command,
            export_directory,
            "export",
            "g",
            "--format",
            file_format,
            "--data-dir",
            data_directory,
            "--output",
        )
        results[f"export {file_format}"] = time_median(run_export)
        file = export_directory / ("g.graphml" if file_format == "graphml" else f"links.{file_format}")
        run_import = partial(run_command, import_directory, "import", "g", "--edges", file, "--data-dir")
        results[f"import {file_format}"] = time_median(run_import)
    return results


def main() -> None:
    edge_count = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
    run_command = partial(measure_peak_bytes, get_binary_path())
    sizes = [f"{edge_count:,} edges", f"{edge_count * 10:,} edges"]
    print_header(["Ids", "Command", *sizes, "Time growth", "Memory growth"])
    for id_type in ["integer", "string"]:
        with TemporaryDirectory() as directory:
            small_results, large_results = (
                measure_formats(run_command, Path(directory), size, id_type) for size in [edge_count, edge_count * 10]
            )
        for command in small_results:
            measurements = [small_results[command], large_results[command]]
            cells = [f"{format_duration(seconds)}, {peak_bytes / 1e6:.0f} MB" for seconds, peak_bytes in measurements]
            growth = [f"{after / before:.1f}×" for before, after in zip(*measurements, strict=True)]
            print_row([id_type, command, *cells, *growth])


if __name__ == "__main__":
    main()
