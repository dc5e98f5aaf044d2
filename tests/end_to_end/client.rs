//! The Rust client.

use std::time::Duration;

use oncilla_client::{Arguments, Client, Edge, Error, Script, Selection, Status, Upsert, Vertex};
use serde_json::{Value as Json, json};

use crate::support::Server;

#[tokio::test]
async fn ids_with_special_characters_round_trip() {
    let server = Server::start_with_club();
    let client = Client::new(&server.url).unwrap();
    for id in ["a b", "a+b", "a/b", "50%", "%41", "é&=?", "..", "\"#"] {
        let (member, mut upsert) = (("Member", id), Upsert::default());
        upsert.vertex(member, [("age", json!(7))]);
        upsert.edge(member, "Knows", ("Member", "ann"), []);
        (1..=2).for_each(|day| upsert.edge(member, "Met", ("Room", "1"), [("day", json!(day))]));
        assert_eq!(client.upsert("club", &upsert).await.unwrap().edges, 3);
        let vertex: Vertex = client.vertex("club", member).await.unwrap();
        assert_eq!((vertex.id.as_str(), &vertex.attributes["age"]), (id, &json!(7)));
        let edges: Vec<Edge> = client.edges("club", member, &Selection::default()).await.unwrap();
        assert_eq!(edges.iter().map(|edge| edge.from_id.as_str()).collect::<Vec<_>>(), [id; 3]);
        for arguments in [Arguments::default().set("who", json!({"id": id})), Arguments::default().text("who", id)] {
            assert_eq!(client.call("club", "friends", &arguments).await.unwrap().get::<u8>("found").unwrap(), 1);
        }
        let endpoints = json!({"source": {"type": "Member", "id": id}, "target": {"type": "Member", "id": "ann"}});
        assert_eq!(
            server.fetch_results("POST", "/restpp/shortestpath/club", &endpoints.to_string())[0]["edges"][0]["from_id"],
            id
        );
        client.delete_vertex("club", member).await.unwrap();
        assert!(matches!(client.vertex::<Json>("club", member).await, Err(Error::NotFound(_))));
    }
    assert!(matches!(client.delete_vertex("club", ("Member", "")).await, Err(Error::Setup(_))));
    let oldest_member_selection =
        Selection { filters: vec!["age<50".into()], sort: Some("-age".into()), limit: Some(1) };
    assert_eq!(client.vertices::<Json>("club", "Member", &oldest_member_selection).await.unwrap()[0].id, "cy");
}

#[tokio::test]
async fn errors_map_to_distinct_variants() {
    let (server, no_arguments) = (Server::start_with_club(), &Arguments::default());
    let client = Client::new(&server.url).unwrap();
    assert!(matches!(client.call("club", "nothing", no_arguments).await, Err(Error::NotFound(_))));
    assert!(matches!(
        client.with_timeout(Duration::from_millis(5)).call("club", "spin", no_arguments).await,
        Err(Error::Timeout(_))
    ));
    let exception_result =
        client.interpret(r#"INTERPRET QUERY (STRING s) { EXCEPTION e (40001); RAISE e (s); }"#, &[("s", "no")]).await;
    assert!(
        matches!(exception_result, Err(Error::Refused { code: Some(code), message }) if code == "40001" && message == "no")
    );

    let id = client.start("club", "spin", no_arguments).await.unwrap();
    client.abort(&id).await.unwrap();
    while client.status(&id).await.unwrap().status == Status::Running {}
    assert!(matches!(client.result(&id).await, Err(Error::Aborted(_))));

    client.script(&Script::new("CREATE USER -u root -p sesame-street")).await.unwrap().into_result().unwrap();
    assert!(matches!(client.graphs().await, Err(Error::Unauthenticated(_))));
    assert_eq!(client.with_password("root", "sesame-street").graphs().await.unwrap(), ["club"]);
    drop(server);
    assert!(matches!(client.graphs().await, Err(Error::Connection(_))));
}
