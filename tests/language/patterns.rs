//! Compares random patterns on random graphs with a reference matcher that enumerates every walk.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::setups::{Setup, get_results};

const VERTEX_COUNT: usize = 7;

const SCHEMA: &str = "CREATE VERTEX V (id INT PRIMARY KEY)
    CREATE DIRECTED EDGE D (FROM V, TO V, DISCRIMINATOR(n INT))
    CREATE UNDIRECTED EDGE U (FROM V, TO V)
    CREATE GRAPH g (*)";

/// The number of edges for each ordered pair of vertices.
type AdjacencyMatrix = [[u64; VERTEX_COUNT]; VERTEX_COUNT];

struct Graph {
    directed: AdjacencyMatrix,
    undirected: AdjacencyMatrix,
}

struct Hop {
    /// Forward, backward, undirected.
    directions: [bool; 3],
    repetition: Option<(usize, usize)>,
}

struct Pattern {
    hops: Vec<Hop>,
    /// The alias of each vertex. One that repeats is a join.
    aliases: Vec<usize>,
    /// An alias, and the id that it must have.
    anchor: Option<(usize, usize)>,
    /// Two aliases whose ids must ascend.
    ordered_aliases: Option<(usize, usize)>,
    has_per: bool,
}

impl Graph {
    fn generate(rng: &mut Rng) -> (Self, String) {
        let (mut graph, mut inserts) =
            (Self { directed: AdjacencyMatrix::default(), undirected: AdjacencyMatrix::default() }, String::new());
        (0..VERTEX_COUNT).for_each(|id| write!(inserts, "INSERT INTO V VALUES ({id});").unwrap());
        for n in 0..rng.usize(4..20) {
            let (a, b) = (rng.usize(..VERTEX_COUNT), rng.usize(..VERTEX_COUNT));
            if rng.u8(..3) == 0 {
                (graph.undirected[a][b], graph.undirected[b][a]) = (1, 1);
                write!(inserts, "INSERT INTO U VALUES ({a}, {b});").unwrap();
            } else {
                graph.directed[a][b] += 1;
                write!(inserts, "INSERT INTO D VALUES ({a}, {b}, {n});").unwrap();
            }
        }
        (graph, format!("{SCHEMA} INTERPRET QUERY () {{ {inserts} }}"))
    }

    fn count_walks(&self, directions: [bool; 3], from: usize, to: usize, length: usize) -> u64 {
        let count_edges = |a: usize, b: usize| {
            [self.directed[a][b], self.directed[b][a], self.undirected[a][b]]
                .into_iter()
                .zip(directions)
                .filter(|direction| direction.1)
                .map(|direction| direction.0)
                .sum::<u64>()
        };
        match length {
            0 => (from == to).into(),
            _ => (0..VERTEX_COUNT)
                .filter(|&neighbor| count_edges(from, neighbor) > 0)
                .map(|neighbor| count_edges(from, neighbor) * self.count_walks(directions, neighbor, to, length - 1))
                .sum(),
        }
    }

    fn count_matches(&self, hop: &Hop, from: usize, to: usize) -> u64 {
        let (min_hops, max_hops) = hop.repetition.unwrap_or((1, 1));
        (min_hops..=max_hops)
            .map(|length| self.count_walks(hop.directions, from, to, length))
            .find(|&count| count > 0)
            .unwrap_or(0)
    }
}

impl Pattern {
    fn generate(rng: &mut Rng) -> Self {
        let generate_hop = |rng: &mut Rng| {
            let (directions, min_hops) = (rng.u8(1..8), rng.usize(..3));
            Hop {
                directions: [1, 2, 4].map(|bit| directions & bit > 0),
                repetition: (rng.u8(..4) == 0).then(|| (min_hops, min_hops + rng.usize(..3))),
            }
        };
        let hops: Vec<_> = (0..rng.usize(1..4)).map(|_| generate_hop(rng)).collect();
        let mut aliases = vec![0];
        (1..=hops.len())
            .for_each(|index| aliases.push(if rng.u8(..5) == 0 { aliases[rng.usize(..index)] } else { index }));
        let [a, b, c] = [(); 3].map(|()| aliases[rng.usize(..aliases.len())]);
        Self {
            anchor: rng.bool().then(|| (a, rng.usize(..VERTEX_COUNT))),
            ordered_aliases: (rng.u8(..3) == 0).then_some((b, c)),
            has_per: rng.u8(..4) == 0,
            hops,
            aliases,
        }
    }

    /// The three SELECTs match the same rows, but the planner optimizes them differently.
    fn format_query(&self) -> String {
        let mut from = "V:v0".to_owned();
        for (hop, alias) in self.hops.iter().zip(&self.aliases[1..]) {
            let alternatives: Vec<_> = ["D>", "<D", "U"]
                .into_iter()
                .zip(hop.directions)
                .filter(|direction| direction.1)
                .map(|direction| direction.0)
                .collect();
            let quantifier =
                hop.repetition.map(|(min_hops, max_hops)| format!("*{min_hops}..{max_hops}")).unwrap_or_default();
            write!(from, " -(({}){quantifier})- V:v{alias}", alternatives.join("|")).unwrap();
        }
        let anchor_condition = self.anchor.map_or("TRUE".into(), |(alias, id)| format!("v{alias}.id == {id}"));
        let order_condition = self.ordered_aliases.map_or("TRUE".into(), |(a, b)| format!("v{a}.id <= v{b}.id"));
        let last_alias = format!("v{}", self.aliases[self.hops.len()]);
        let select = format!(
            "S = SELECT {last_alias} FROM {from} WHERE {anchor_condition} AND {order_condition} {}",
            if self.has_per { format!("PER (v0, {last_alias})") } else { String::new() }
        );
        format!(
            "INTERPRET QUERY () SYNTAX v2 {{
              MapAccum<INT, INT> @@pairs, @@arrivals; SumAccum<INT> @@rows, @n;
              {select} ACCUM @@pairs += (v0.id * 10 + {last_alias}.id -> 1);
              {select} ACCUM @@rows += 1;
              {select} ACCUM {last_alias}.@n += 1 POST-ACCUM @@arrivals += ({last_alias}.id -> {last_alias}.@n);
              PRINT @@pairs, @@arrivals, @@rows, S.size() AS reached;
            }}"
        )
    }

    fn compute_expected(&self, graph: &Graph) -> Json {
        let (mut counts_by_pair, mut counts_by_target) = (BTreeMap::<usize, u64>::new(), BTreeMap::<usize, u64>::new());
        for assignment_index in 0..VERTEX_COUNT.pow(self.aliases.len() as u32) {
            let ids: Vec<_> = (0..self.aliases.len())
                .map(|index| assignment_index / VERTEX_COUNT.pow(index as u32) % VERTEX_COUNT)
                .collect();
            let is_consistent = self.aliases.iter().zip(&ids).all(|(&alias, &id)| ids[alias] == id);
            if is_consistent
                && self.anchor.is_none_or(|(alias, id)| ids[alias] == id)
                && self.ordered_aliases.is_none_or(|(a, b)| ids[a] <= ids[b])
            {
                let row_count: u64 = self
                    .hops
                    .iter()
                    .zip(ids.windows(2))
                    .map(|(hop, endpoints)| graph.count_matches(hop, endpoints[0], endpoints[1]))
                    .product();
                *counts_by_pair.entry(ids[0] * 10 + ids[self.hops.len()]).or_default() += row_count;
            }
        }
        counts_by_pair.retain(|_, row_count| *row_count > 0);
        for (pair, row_count) in &mut counts_by_pair {
            *row_count = if self.has_per { 1 } else { *row_count };
            *counts_by_target.entry(pair % 10).or_default() += *row_count;
        }
        json!([{"@@pairs": counts_by_pair, "@@arrivals": counts_by_target, "@@rows": counts_by_pair.values().sum::<u64>(), "reached": counts_by_target.len()}])
    }
}

#[test]
fn patterns_match_walk_enumeration() {
    let mut rng = Rng::with_seed(1);
    for setup in Setup::list_all().iter().cycle().take(28) {
        let (graph, script) = Graph::generate(&mut rng);
        let patterns: Vec<_> = (0..10).map(|_| Pattern::generate(&mut rng)).collect();
        setup.run(|database| {
            get_results(&database, &script);
            for pattern in patterns {
                assert_eq!(
                    get_results(&database, &pattern.format_query()),
                    pattern.compute_expected(&graph),
                    "{setup:?}\n{script}\n{}",
                    pattern.format_query()
                );
            }
        });
    }
}
