"""kNN on Cora, as papers linked to their words, against a computation in numpy.

Usage: cora.py DATA_DIRECTORY
"""

import csv
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from server import start_server

MAX_K = 20

SCHEMA = """
CREATE VERTEX Paper (id INT PRIMARY KEY, topic STRING)
CREATE VERTEX Word (id INT PRIMARY KEY)
CREATE DIRECTED EDGE Uses (FROM Paper, TO Word)
CREATE GRAPH cora (*)
CREATE LOADING JOB load_cora {
  DEFINE FILENAME papers;
  LOAD papers
    TO VERTEX Paper VALUES ($"id", $"label") WHERE $"split" != "test",
    TO TEMP_TABLE used (paper, word) VALUES ($"id", flatten($"words", " ", 1))
    USING HEADER="true";
  LOAD TEMP_TABLE used TO EDGE Uses VALUES ($"paper", $"word");
}
"""


def predict_for_each_k(votes: list[str]) -> list[str]:
    """The prediction for each k. A tie goes to the label that reached its count first."""
    counts: Counter[str] = Counter()
    winners = [""]
    for vote in votes:
        counts[vote] += 1
        winners.append(vote if counts[vote] > counts[winners[-1]] else winners[-1])
    return (winners + winners[-1:] * MAX_K)[1 : MAX_K + 1]


def compute_predictions(papers: list[dict[str, str]]) -> list[list[str]]:
    words = np.zeros((len(papers), 1433))
    for row, paper in enumerate(papers):
        words[row, [int(word) for word in paper["words"].split()]] = 1
    word_counts = words.sum(axis=1)
    cosines = (words @ words.T / np.sqrt(np.outer(word_counts, word_counts))).astype(np.float32)
    np.fill_diagonal(cosines, 0)
    cosines[:, [paper["split"] == "test" for paper in papers]] = 0
    nearest = np.argsort(-cosines, axis=1, kind="stable")[:, :MAX_K]
    return [
        predict_for_each_k([papers[neighbor]["label"] for neighbor in neighbors if cosines[row, neighbor] > 0])
        for row, neighbors in enumerate(nearest)
    ]


def main() -> None:
    path = Path(sys.argv[1]) / "graph-ml/cora_vertices.csv"
    papers = list(csv.DictReader(path.read_text().splitlines()))
    paper_predictions = list(zip(papers, compute_predictions(papers), strict=True))
    labeled_predictions = [
        (paper["label"], predictions_by_k) for paper, predictions_by_k in paper_predictions if paper["split"] != "test"
    ]
    accuracies = [
        np.mean([predictions_by_k[k] == label for label, predictions_by_k in labeled_predictions]) for k in range(MAX_K)
    ]
    best_k = int(np.argmax(accuracies)) + 1
    expected_predictions = {
        paper["id"]: predictions_by_k[best_k - 1]
        for paper, predictions_by_k in paper_predictions
        if paper["split"] == "test"
    }

    with start_server() as server:
        server.run_script(SCHEMA)
        server.upload_lines("cora", "load_cora", "papers", path.read_bytes())
        validation_result = server.run_query("cora", "knn_cosine_cv", label="topic", max_k=MAX_K)
        np.testing.assert_allclose(validation_result[0]["@@correct_rate_list"], accuracies, rtol=1e-6)
        assert validation_result[1]["best_k"] == best_k
        server.run_query("cora", "knn_cosine_all", label="topic", top_k=best_k, result_attribute="prediction")
        query_body = """
            MapAccum<VERTEX, STRING> @@predictions;
            S = SELECT p FROM Paper:p WHERE p.prediction != "" ACCUM @@predictions += (p -> p.prediction);
            PRINT @@predictions;
        """
        assert server.interpret_query("cora", query_body)[0]["@@predictions"] == expected_predictions
    print(f"Cora: best k {best_k}, accuracy {max(accuracies):.4f}; {len(expected_predictions)} predictions agree")


if __name__ == "__main__":
    main()
