//! The names under which TigerGraph packages some of the queries: `GDBMS_ALGO.<family>.<name>`.

use oncilla_storage::Result;

use super::communities::{
    MAX_PASSES, WEIGHT_WITH_DEFAULT, run_label_propagation, run_modularity_optimization, run_with_default_attributes,
};
use super::distances::{BETWEENNESS, CLOSENESS, build_betweenness_parameters, build_closeness_parameters};
use super::parameters::*;
use super::path_enumeration::{CYCLE_COUNT, CYCLE_DEPTH};
use crate::output::VertexPartition;
use crate::parameter::ParameterKind::*;
use crate::{AlgorithmOutput, Category, Signature};

/// The packaged names that are aliases of the query named by their last segment.
pub(super) const ALIASES: &[(&str, &[&str])] = &[
    ("centrality", &["article_rank", "degree_cent", "pagerank", "pagerank_wt", "weighted_degree_cent"]),
    ("classification", &["greedy_graph_coloring"]),
    ("community", &["lcc", "scc_small_world", "slpa", "tri_count", "tri_count_fast", "wcc"]),
    ("graphML", &["weisfeiler_lehman"]),
    ("path", &["all_path", "bfs", "cycle_component", "cycle_detection", "cycle_detection_batch"]),
    ("similarity", &["jaccard_nbor_ap_batch"]),
    (
        "topological_link_prediction",
        &["adamic_adar", "common_neighbors", "preferential_attachment", "resource_allocation", "total_neighbors"],
    ),
];

/// The packaged queries whose parameters or output differ.
#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "GDBMS_ALGO.centrality.closeness_cent",
        parameters: &build_closeness_parameters(REVERSE_E_TYPE),
        ..CLOSENESS
    },
    Signature {
        name: "GDBMS_ALGO.centrality.betweenness_cent",
        parameters: &build_betweenness_parameters(REVERSE_E_TYPE),
        ..BETWEENNESS
    },
    Signature {
        name: "GDBMS_ALGO.path.cycle_detection_count",
        parameters: &[
            V_TYPE_SET.with_name("v_type"), E_TYPE_SET.with_name("e_type"), CYCLE_DEPTH,
            create_unused_parameter("batches", Int),
            PRINT_RESULTS.with_name("print_accum"),
        ],
        run: |call| filter_prints(call.get_bool("print_accum"), (CYCLE_COUNT.run)(call)),
        ..CYCLE_COUNT
    },
    Signature {
        name: "GDBMS_ALGO.community.label_prop",
        category: Category::Community,
        help: "Label propagation, with the packaged parameters.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, MAXIMUM_ITERATION.with_default("10"),
            create_unused_parameter("sample_edge_num", Int),
            create_unused_parameter("batch_num", Int), PRINT_LIMIT, PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH,
        ],
        return_type: VertexPartition::get_return_type,
        run: |call| run_label_propagation(call, "Nodes", "Nodes.@community_id"),
    },
    Signature {
        name: "GDBMS_ALGO.community.louvain",
        category: Category::Community,
        help: "Louvain, with the packaged parameters. It prints nothing.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, WEIGHT_WITH_DEFAULT, create_unused_parameter("total_passes_count", Int), MAX_PASSES,
            create_unused_parameter("total_batch_count", Int), RESULT_ATTRIBUTE, FILE_PATH,
        ],
        return_type: VertexPartition::get_return_type,
        run: |call| filter_prints(false,
            run_with_default_attributes(call, |call| run_modularity_optimization(call, false))),
    },
];

fn filter_prints(should_print: bool, output: Result<AlgorithmOutput>) -> Result<AlgorithmOutput> {
    output.map(|output| if should_print { output } else { AlgorithmOutput { prints: Vec::new(), ..output } })
}

/// The name of the query that the packaged `name` refers to, if it is an alias.
pub(super) fn resolve_alias(name: &str) -> Option<&str> {
    let (family, name) = name.strip_prefix("GDBMS_ALGO.")?.split_once('.')?;
    ALIASES.iter().any(|&(candidate, names)| candidate == family && names.contains(&name)).then_some(name)
}
