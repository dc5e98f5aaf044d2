//! Random ACCUM clauses over one hop give the same result with any rewrites, batch size and thread count.

use std::fmt::Write;

use fastrand::Rng;
use oncilla_query::{Database, ExecutionOptions, list_rewrite_names};

use crate::setups::{Setup, get_results};

const SCHEMA: &str = "CREATE VERTEX A (id INT PRIMARY KEY, n INT, tag STRING)
    CREATE VERTEX B (id INT PRIMARY KEY, n INT, tag STRING)
    CREATE DIRECTED EDGE D (FROM A, TO A | FROM A, TO B | FROM B, TO A, DISCRIMINATOR(k INT), w INT)
    CREATE UNDIRECTED EDGE U (FROM A, TO A | FROM A, TO B, w INT)
    CREATE GRAPH g (*)";

const DECLARATIONS: &str = r#"TYPEDEF TUPLE<INT w, VERTEX v> Tie;
    SumAccum<INT> @sum, @@sum; MinAccum<INT> @least; MaxAccum<DOUBLE> @most; SumAccum<FLOAT> @real; AvgAccum @mean;
    ListAccum<INT> @list, @@list; SumAccum<STRING> @text; HeapAccum<Tie>(2, w DESC) @best, @@best;
    MapAccum<STRING, INT> @tags, @@tags; MapAccum<DOUBLE, ListAccum<INT>> @@lists; SetAccum<VERTEX> @@set;
    SetAccum<EDGE> @@edges; BagAccum<STRING> @@bag; GroupByAccum<STRING tag, INT n, SumAccum<INT> w, MaxAccum<INT> m> @@groups;
    GroupByAccum<INT n, SumAccum<INT> w> @@by_one;
    @@tags += ("t0" -> 100); @@bag += "t1";"#;

const PRINTS: &str = "PRINT S.size(), All[All.@sum, All.@least, All.@most, All.@real, All.@mean, All.@list, All.@text,
    All.@best, All.@tags], @@sum, @@list, @@best, @@tags, @@lists, @@set, @@edges, @@bag, @@groups, @@by_one;";

/// `$x` is the endpoint that is written, and `$y` the other. Floats are integral, so that sums are exact in any order.
const STATEMENTS: &[&str] = &[
    "$x.@sum += e.w",
    "$x.@sum += $y.n",
    "$x.@sum += 1",
    "$x.@sum = $y.n",
    "$y.@sum += $x.n",
    "$x.@least += $y.n",
    "$x.@least += $y.n * 5000000000",
    "$x.@least += $y.@least",
    "$x.@most += $y.n + e.w",
    "$x.@most += $y.n",
    "$x.@real += $y.n",
    "$x.@real += $x.n * e.w",
    "$x.@mean += e.w",
    "$x.@list += $y.id * 10 + e.w",
    "$x.@text += $y.tag",
    "$x.@best += Tie(e.w, $y)",
    "$x.@tags += ($y.tag -> e.w)",
    "IF e.w > 2 THEN $x.@sum += $y.n END",
    "@@sum += e.w",
    "@@list += $x.id * 100 + $y.id",
    "@@best += Tie(e.w, $x)",
    "@@tags += ($x.tag -> e.w)",
    "@@tags += @@tags",
    "@@lists += (($y.n - 3) * 0.0 -> $x.id)",
    "@@set += $y",
    "@@edges += e",
    "@@bag += $y.tag",
    "@@groups += ($x.tag, $y.n -> e.w, $x.n)",
    "@@by_one += ($y.n -> e.w)",
];

fn generate_graph(rng: &mut Rng) -> String {
    let (vertex_count, mut inserts) = (rng.usize(3..40), String::new());
    for (ty, id) in ["A", "B"].into_iter().flat_map(|ty| (0..vertex_count).map(move |id| (ty, id))) {
        write!(inserts, r#"INSERT INTO {ty} VALUES ({id}, {}, "t{}");"#, rng.u8(..8), rng.u8(..3)).unwrap();
    }
    for k in 0..rng.usize(vertex_count..10 * vertex_count) {
        // Squaring skews the degree distribution, and leaves some vertices without edges.
        let [a, b] = [(); 2].map(|()| (rng.f64().powi(2) * vertex_count as f64) as usize);
        let (from, to) = rng.choice([("A", "A"), ("A", "A"), ("A", "B"), ("B", "A")]).unwrap();
        let (ty, k) = if rng.u8(..4) == 0 { ("U", String::new()) } else { ("D", format!("{k}, ")) };
        write!(inserts, "INSERT INTO {ty} VALUES ({a} {from}, {b} {to}, {k}{});", rng.u8(..6)).unwrap();
    }
    format!("{SCHEMA} INTERPRET QUERY () {{ {inserts} }} INTERPRET QUERY () {{ DELETE v FROM A:v WHERE v.id == 2; }}")
}

fn generate_query(rng: &mut Rng) -> String {
    let mut choose_option = |choices: &[&'static str]| *rng.choice(choices).unwrap();
    let (source, target) = (choose_option(&["A", "All", "Some"]), choose_option(&["A", "", "", "Some", "Few"]));
    let edges = choose_option(&["D>", "<D", "U", "(D>|U)", "(D>|<D)"]);
    let filter = choose_option(&["TRUE", "TRUE", "TRUE", "e.w > 1", "s.n > 1", "t.n > 2", "s.n < t.n AND e.w != 3"]);
    let (selected_alias, [x, y]) =
        (choose_option(&["s", "t"]), if choose_option(&["s", "t", "t"]) == "s" { ["s", "t"] } else { ["t", "s"] });
    let substitute_aliases = |statement: &&str| statement.replace("$x", x).replace("$y", y);
    let accum: Vec<_> = (0..rng.usize(1..4)).map(|_| substitute_aliases(rng.choice(STATEMENTS).unwrap())).collect();
    format!(
        "INTERPRET QUERY () SYNTAX v2 {{ {DECLARATIONS}
          All = {{ANY}}; Some = SELECT v FROM All:v WHERE v.n != 4; Few = SELECT v FROM All:v WHERE v.id % 9 == 8;
          S = SELECT {selected_alias} FROM {source}:s -({edges}:e)- {target}:t WHERE {filter} ACCUM {};
          {PRINTS} }}",
        accum.join(", ")
    )
}

#[test]
fn optimized_accumulation_matches_unoptimized_plan() {
    let mut rng = Rng::with_seed(2);
    for setup in Setup::list_all().iter().cycle().take(24) {
        let (script, queries) = (generate_graph(&mut rng), [(); 25].map(|()| generate_query(&mut rng)));
        let baseline = Database::in_memory().with_execution_options(ExecutionOptions {
            disabled_rewrites: list_rewrite_names().collect(),
            ..ExecutionOptions::default()
        });
        get_results(&baseline, &script);
        setup.run(|database| {
            get_results(&database, &script);
            for query in &queries {
                assert_eq!(get_results(&database, query), get_results(&baseline, query), "{setup:?}\n{query}");
            }
        });
    }
}
