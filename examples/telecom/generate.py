"""Writes synthetic call records for telecom.gsql: phones.csv and calls.csv.

Usage: generate.py [DIRECTORY]

Customers call within their community. A prankster has one mutual contact and also calls
strangers. A seller calls most of one community, and a fraudster calls strangers. Every fourth phone's
kind is hidden from the classifier.
"""

import csv
import sys
from itertools import combinations
from pathlib import Path
from random import Random

COMMUNITY_COUNT, COMMUNITY_SIZE, PHONES_PER_ANOMALOUS_KIND = 100, 8, 100

# The numbers of calls, seconds and rejections from one phone to another.
Calls = dict[tuple[int, int], tuple[int, int, int]]


def add_mutual_calls(rng: Random, calls: Calls, first: int, second: int) -> None:
    for pair in (first, second), (second, first):
        call_count = rng.randint(8, 60)
        calls[pair] = call_count, call_count * rng.randint(40, 300), rng.randint(0, 2)


def add_unsolicited_calls(rng: Random, calls: Calls, caller: int, targets: list[int]) -> None:
    for target in targets:
        call_count = rng.randint(1, 4)
        calls[caller, target] = call_count, call_count * rng.randint(0, 30), rng.randint(0, call_count)


def generate_records(rng: Random) -> tuple[list[str], Calls]:
    customers = range(COMMUNITY_COUNT * COMMUNITY_SIZE)
    communities = [list(customers[start : start + COMMUNITY_SIZE]) for start in customers[::COMMUNITY_SIZE]]
    kinds = ["customer"] * len(customers)
    calls: Calls = {}
    for community in communities:
        for first, second in combinations(community, 2):
            if rng.random() < 0.7:
                add_mutual_calls(rng, calls, first, second)
    for kind in ["prankster", "seller", "fraudster"] * PHONES_PER_ANOMALOUS_KIND:
        phone = len(kinds)
        kinds.append(kind)
        strangers = rng.sample(customers, 2 if kind == "seller" else 8)
        add_unsolicited_calls(rng, calls, phone, strangers)
        if kind == "seller":
            add_unsolicited_calls(rng, calls, phone, rng.sample(rng.choice(communities), 6))
        elif kind == "prankster":
            add_mutual_calls(rng, calls, phone, rng.choice(customers))
    return kinds, calls


def main() -> None:
    directory = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    kinds, calls = generate_records(Random(7))
    with open(directory / "phones.csv", "w", newline="") as file:
        phones = ((phone, kind, kind if phone % 4 else "") for phone, kind in enumerate(kinds))
        csv.writer(file, lineterminator="\n").writerows(phones)
    with open(directory / "calls.csv", "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows((*pair, *counters) for pair, counters in calls.items())


if __name__ == "__main__":
    main()
