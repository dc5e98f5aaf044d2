//! A data directory that version 0.1.0 wrote opens completely.
//!
//! It holds users, a secret, a token, models, jobs, queries and permanently deleted ids, partly in a checkpoint and
//! partly in the log. `release-0.1.0.json` has that version's responses. Neither is ever regenerated.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use crate::support::{Server, is_approximately_equal};

#[test]
fn data_directory_of_first_release_opens_completely() {
    let directory = tempfile::tempdir().unwrap();
    for entry in
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/end_to_end/data/release-0.1.0").read_dir().unwrap()
    {
        let entry = entry.unwrap();
        fs::copy(entry.path(), directory.path().join(entry.file_name())).unwrap();
    }
    let expected: Json = serde_json::from_str(include_str!("data/release-0.1.0.json")).unwrap();
    let server = Server::start(&["--data-dir", directory.path().to_str().unwrap()]);
    let send_request = |authorization: &str, method: &str, path: &str, body: &str| {
        let (status, text) = server.send(method, path, &[("Authorization", authorization)], body);
        (status, serde_json::from_str::<Json>(&text).unwrap())
    };
    let [root_authorization, ann_authorization] =
        ["root", "ann"].map(|user| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{user}-password"))));
    for (path, results) in expected["results"].as_object().unwrap() {
        let (_, response) = send_request(&root_authorization, "GET", path, "");
        assert!(is_approximately_equal(&response["results"], results), "{path}: {response}");
    }

    let [secret_authorization, token_authorization] = [("GSQL-Secret", "secret"), ("Bearer", "token")]
        .map(|(scheme, key)| format!("{scheme} {}", expected[key].as_str().unwrap()));
    for authorization in [ann_authorization, secret_authorization, token_authorization] {
        assert_eq!(send_request(&authorization, "GET", "/restpp/graph/town/vertices/Person/Ann", "").1["error"], false);
        assert_eq!(send_request(&authorization, "DELETE", "/restpp/graph/town/vertices/Person/Ann", "").0, 403);
    }
    assert_eq!(send_request("Bearer unknown", "GET", "/restpp/graph/town/vertices/Person/Ann", "").0, 401);

    let (_, report) =
        send_request(&root_authorization, "POST", "/restpp/ddl/town?tag=load_people&filename=f", "Old,a\nNew,b\nZoe,c");
    let counters = &report["results"][0]["statistics"]["vertex"][0];
    assert_eq!([&counters["validObject"], &counters["skippedObject"]], [1, 2], "{report}");
    assert_eq!(
        send_request(&root_authorization, "PUT", "/gsql/v1/schema/jobs/add_year?graph=town", "").1["error"],
        false
    );
}
