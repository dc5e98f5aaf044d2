"""One example for each machine learning built-in. See docs/algorithms/learning.md.

Start `oncilla serve`, then run `python examples/learning/tour.py [URL]`.
It generates its data, in a new graph `Tour`.
"""

import itertools
import random
import sys
from typing import Any

from pyTigerGraph import TigerGraphConnection

SCHEMA = """
CREATE GRAPH Tour()
CREATE SCHEMA_CHANGE JOB tour_types FOR GRAPH Tour {
  ADD VERTEX Paper(PRIMARY_ID id INT, topic STRING, words STRING);
  ADD UNDIRECTED EDGE Cites(FROM Paper, TO Paper);
  ADD VERTEX Account(PRIMARY_ID id INT, truth STRING, verdict STRING);
  ADD UNDIRECTED EDGE Pays(FROM Account, TO Account, day INT);
  ADD VERTEX Species(PRIMARY_ID id INT);
  ADD DIRECTED EDGE Feeds(FROM Species, TO Species);
}
USE GRAPH Tour
RUN SCHEMA_CHANGE JOB tour_types
"""
PAPERS = {"v_type_set": ["Paper"], "e_type_set": ["Cites"]}
ACCOUNTS = {"v_type_set": ["Account"], "e_type_set": ["Pays"]}
SPECIES = {"v_type_set": ["Species"], "e_type_set": ["Feeds"]}
TOPICS = ["databases", "graphs", "learning"]

database = TigerGraphConnection(host=sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:14240", graphname="Tour")
rng = random.Random(1)


def run_query(query: str, **arguments: object) -> dict[str, Any]:
    return {key: value for printed in database.runInstalledQuery(query, arguments) for key, value in printed.items()}


def sample_active_account(day: int) -> int:
    return (int(488 * rng.random() ** 3) + 4 * day) % 488


def load_graph() -> None:
    database.gsql(SCHEMA)

    # Papers mostly cite their own topic, and use its words a little more often.
    def generate_paper(id: int) -> dict[str, str]:
        words = (rng.randrange(30) if rng.random() < 0.7 else rng.randrange(id % 3, 30, 3) for _ in range(8))
        return {
            "topic": TOPICS[id % 3] if id < 120 else "",
            "words": " ".join(f"w{word}" for word in words),
        }

    database.upsertVertices("Paper", [(id, generate_paper(id)) for id in range(600)])
    pairs = itertools.combinations(range(600), 2)
    cites = [(u, v) for u, v in pairs if rng.random() < (0.03 if u % 3 == v % 3 else 0.002)]
    database.upsertEdges("Paper", "Cites", "Paper", [(u, v, {}) for u, v in cites])

    # The active accounts change slowly over the days. From day 3 on, twelve others form a ring.
    ring = range(488, 500)
    database.upsertVertices("Account", [(id, {"truth": "ring" if id in ring else "honest"}) for id in range(500)])
    payments = [(sample_active_account(day), sample_active_account(day), day) for day in range(10) for _ in range(300)]
    payments += [(u, v, 0) for u, v in itertools.pairwise([*range(500), 0])]
    payments += [(u, v, rng.randrange(3, 7)) for u, v in itertools.combinations(ring, 2)]
    database.upsertEdges("Account", "Pays", "Account", [(u, v, {"day": day}) for u, v, day in payments if u != v])

    # Species below 20 feed those above, and only one arc leads back.
    arcs = [(u, v) for u, v in itertools.permutations(range(40), 2) if (u < 20 or v >= 20) and rng.random() < 0.3]
    database.upsertEdges("Species", "Feeds", "Species", [(u, v, {}) for u, v in [*arcs, (39, 0)]])


def embed_papers() -> None:
    """Grover and Leskovec, "node2vec: Scalable Feature Learning for Networks", 2016."""
    run_query("node2vec", **PAPERS, dimension=32, q=0.5, result_attribute="embedding")
    validation = run_query(
        "knn_cosine_cv",
        v_type_set=["Paper"],
        label="topic",
        feature_attribute="embedding",
        min_k=5,
        max_k=5,
    )
    print(
        "node2vec: the 5 nearest vectors predict the topic with accuracy",
        validation["@@correct_rate_list"][0],
    )


def classify_papers() -> None:
    """Kipf and Welling, 2017: semi-supervised classification with graph convolutional networks."""
    training_result = run_query("gcn", **PAPERS, features="words", label="topic", model="topics")
    print("gcn: test accuracy", training_result["test_accuracy"])
    run_query(
        "gcn_predict",
        **PAPERS,
        model="topics",
        result_attribute="prediction",
        confidence_attribute="confidence",
    )
    paper = database.getVerticesById("Paper", 599)[0]["attributes"]
    print("gcn_predict: paper 599 is about", paper["prediction"], "with confidence", paper["confidence"])


def predict_payments() -> None:
    """Al Hasan, Chaoji, Salem and Zaki, "Link Prediction using Supervised Learning", 2006."""
    training_result = run_query("link_model", **ACCOUNTS, time_attribute="day", model="payees")
    print(
        "link_model: AUC",
        training_result["auc"],
        "against a best single score of",
        max(training_result["single_score_auc"].values()),
    )
    links = run_query("link_model_predict", **ACCOUNTS, model="payees", source=(7, "Account"), top_k=3)["links"]
    print("link_model_predict: account 7 may next pay", [link["Vertex_ID"] for link in links])


def classify_graphs() -> None:
    """Bonner et al., "Deep Topology Classification", 2016."""
    run_query(
        "generate_graph",
        generator="small_world",
        vertex_type="Node",
        edge_type="Near",
        vertices=300,
    )
    run_query("rewire", edge_type="Moved", moves=3000, v_type_set=["Node"])
    generator_arguments = {"generators": "small_world,erdos_renyi,barabasi_albert", "vertices": 300}
    for result in database.runInstalledQuery("graph_classifier_cv", generator_arguments):
        print("graph_classifier_cv:", result["method"], result["accuracy"])
    run_query("graph_classifier_train", model="shapes", **generator_arguments)
    for edge_type in ("Near", "Moved"):
        type_arguments = {"v_type_set": ["Node"], "e_type_set": [edge_type]}
        fingerprint = run_query("fingerprint", **type_arguments)
        clustering = fingerprint["fingerprint"][fingerprint["names"].index("global_clustering")]
        label = run_query("graph_classifier_predict", model="shapes", **type_arguments)["predictions"][0]["class"]
        print(f"fingerprint: {edge_type} has clustering {clustering:.2f}, and is classified as {label}")


def cut_food_web() -> None:
    """Yoshida, "Nonlinear Laplacian for Digraphs", 2016, and Chung, 2005."""
    for query in ("nonlinear_laplacian", "chung_laplacian"):
        result = run_query(query, **SPECIES, largest_scc=True)
        print(f"{query}: {result['cut_size']} species, conductance {result['conductance']:.4f}")
    print(
        "conductance:",
        run_query("conductance", members=[(id, "Species") for id in range(20, 40)], **SPECIES),
    )


def find_fraud_ring() -> None:
    """He, Liu and Lawrence, "Graph-Based Rare Category Detection", 2008; Zhou et al., 2015."""
    while label_queries := run_query("rare_categories", **ACCOUNTS, priors="ring:0.024", label="verdict", budget=1)[
        "queries"
    ]:
        account = label_queries[0]["vertex"]
        label = database.getVerticesById("Account", account)[0]["attributes"]["truth"]
        database.upsertVertex("Account", account, {"verdict": label})
        print(f"rare_categories: account {account} is {label}")
    temporal_result = run_query(
        "rare_categories", **ACCOUNTS, priors="ring:0.024", oracle="truth", time_attribute="day"
    )
    print("rare_categories, day by day:", temporal_result["queries"])


for run_example in (
    load_graph,
    embed_papers,
    classify_papers,
    predict_payments,
    classify_graphs,
    cut_food_web,
    find_fraud_ring,
):
    run_example()
print("list_models:", [model["name"] for model in run_query("list_models")["models"]])
