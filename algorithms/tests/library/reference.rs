//! The pages of `docs/algorithms/` match the signatures. `UPDATE_DOCS=1 cargo test` regenerates them.

use std::fs;

use itertools::Itertools;
use oncilla_algorithms::{Category, Parameter, Signature, iter_signatures};

const GENERATED_MARKER: &str =
    "<!-- From here on, this page is generated from the signatures: UPDATE_DOCS=1 cargo test -p oncilla-algorithms -->";

const PAGES: [(Category, &str); 10] = [
    (Category::Centrality, "centrality"),
    (Category::Classification, "classification"),
    (Category::Similarity, "similarity"),
    (Category::Community, "community"),
    (Category::Paths, "paths"),
    (Category::Links, "links"),
    (Category::Ties, "ties"),
    (Category::Structure, "structure"),
    (Category::Features, "features"),
    (Category::Learning, "learning"),
];

fn format_parameter_row(parameter: &Parameter) -> String {
    let default = parameter.default.map(|text| format!("`{text}`")).unwrap_or_default();
    format!("| `{}` | `{}` | {default} | {} |\n", parameter.name, parameter.get_type(), parameter.help)
}

fn format_section(signature: &Signature) -> String {
    let (Signature { name, help, parameters, .. }, return_type) = (signature, (signature.return_type)());
    let rows =
        parameters.iter().filter(|parameter| !parameter.name.ends_with("_filter")).map(format_parameter_row).join("");
    format!(
        "\n### {name}\n\n{help} Returns `{return_type}`.\n\n| Parameter | Type | Default | Meaning |\n|---|---|---|---|\n{rows}"
    )
}

#[test]
fn reference_pages_match_signatures() {
    for (category, page) in PAGES {
        let path = format!("{}/../docs/algorithms/{page}.md", env!("CARGO_MANIFEST_DIR"));
        let text = fs::read_to_string(&path).unwrap();
        let (guide, _) = text.split_once(GENERATED_MARKER).unwrap();
        let queries = iter_signatures().filter(|signature| signature.category == category).collect_vec();
        for Signature { name, .. } in &queries {
            assert!(guide.contains(&format!("`{name}`")), "{page}.md does not describe {name}");
        }
        let expected =
            format!("{guide}{GENERATED_MARKER}\n\n## Parameters\n{}", queries.into_iter().map(format_section).join(""));
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(&path, expected).unwrap();
        } else {
            assert!(text == expected, "{page}.md is out of date. Run the tests with UPDATE_DOCS=1.");
        }
    }
}
