//! Tests accounts through their GSQL commands.

use oncilla_accounts::*;
use oncilla_storage::{BlockLayout, Change, ErrorKind, Result, Schema, Store};
use oncilla_syntax::ast::CommandKind;

struct TestDatabase(Store, Accounts);

impl TestDatabase {
    fn new() -> Self {
        let (store, mut schema) = (Store::new(BlockLayout::default()), Schema::default());
        ["A", "B"].iter().for_each(|graph| schema.create_graph(graph).unwrap());
        let mut transaction = store.begin();
        transaction.apply(Change::Schema(schema.into())).unwrap();
        transaction.commit().unwrap();
        Self(store, Accounts::default())
    }

    /// Creates the global admin `root`, and `ann`, who is an admin of A and a reader of B.
    fn with_users() -> Self {
        let database = Self::new();
        let script = "CREATE USER -u root -p r00t CREATE USER -u ann -p \"a b\"
            GRANT ROLE admin ON GRAPH A TO ann GRANT ROLE queryreader ON GRAPH B TO ann";
        database.run_script(&Principal::unrestricted(), script).unwrap();
        database
    }

    fn run_script(&self, principal: &Principal, script: &str) -> Result<String> {
        let run_command = |kind| match kind {
            CommandKind::Account(command) => self.1.run_command(&self.0, &principal.create_context(), &command),
            other => panic!("{other:?}"),
        };
        oncilla_syntax::parse_script(script).unwrap().into_iter().map(|command| run_command(command.kind)).collect()
    }

    fn authenticate(&self, credentials: Credentials) -> Option<Principal> {
        let principal = self.1.authenticate(&self.0.snapshot(), &credentials);
        principal.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Unauthenticated)).ok()
    }

    fn authenticate_user(&self, name: &str, password: &str) -> Option<Principal> {
        self.authenticate(Credentials::Password(name.into(), password.into()))
    }
}

#[test]
fn creating_first_user_revokes_earlier_credentials() {
    let database = TestDatabase::new();
    let anonymous = database.authenticate_user("any", "thing").unwrap();
    let secret = Accounts::create_secret(&database.0, &anonymous.create_context(), None, None).unwrap().value;
    let token = Accounts::create_token(&database.0, &anonymous.create_context(), None, None, None).unwrap().value;
    database.run_script(&anonymous, "CREATE USER -u root -p r00t").unwrap();
    assert_eq!(database.authenticate_user("root", "r00t").unwrap().get_role(""), Some(Role::Admin));
    for credentials in [Credentials::None, Credentials::Secret(secret), Credentials::Token(token)] {
        assert_eq!(database.authenticate(credentials), None);
    }
    assert_eq!(
        (database.authenticate_user("root", "wrong"), database.authenticate_user("nobody", "r00t")),
        (None, None)
    );
}

#[test]
fn roles_apply_only_to_their_graph() {
    let database = TestDatabase::with_users();
    let (root, ann) =
        (database.authenticate_user("root", "r00t").unwrap(), database.authenticate_user("ann", "a b").unwrap());
    assert_eq!(["A", "B", ""].map(|graph| ann.get_role(graph)), [Some(Role::Admin), Some(Role::Reader), None]);
    database.run_script(&ann, "GRANT ROLE reader ON GRAPH A TO root").unwrap();
    for script in [
        "GRANT ROLE admin ON GRAPH B TO ann",
        "GRANT ROLE superuser TO ann",
        "CREATE USER -u bob -p b",
        "DROP USER root",
        "ALTER PASSWORD -u root -p mine",
    ] {
        assert_eq!(database.run_script(&ann, script).unwrap_err().kind(), ErrorKind::Forbidden, "{script}");
    }
    assert!(!database.run_script(&ann, "SHOW USER").unwrap().contains("root"));
    for script in ["DROP USER root", "DROP USER root, ann", "REVOKE ROLE admin FROM root"] {
        assert!(database.run_script(&root, script).unwrap_err().message().contains("must stay an admin"), "{script}");
    }
    database.run_script(&root, "REVOKE ROLE reader ON GRAPH B FROM ann").unwrap();
    assert_eq!(database.authenticate_user("ann", "a b").unwrap().get_role("B"), None);
}

#[test]
fn tokens_are_revoked_with_their_secret_password_or_user() {
    let database = TestDatabase::with_users();
    let ann = database.authenticate_user("ann", "a b").unwrap();
    let create_token = |secret, lifetime_seconds| {
        Credentials::Token(
            Accounts::create_token(&database.0, &ann.create_context(), secret, None, lifetime_seconds).unwrap().value,
        )
    };
    let secret = Accounts::create_secret(&database.0, &ann.create_context(), None, Some("s")).unwrap().value;
    let (secret_token, password_token) = (create_token(Some(&secret), None), create_token(None, None));
    assert_eq!(database.authenticate(create_token(None, Some(0))), None);
    assert_eq!(database.authenticate(secret_token.clone()).as_ref(), Some(&ann));
    assert!(!format!("{:?}", database.0.snapshot().catalog_entries()).contains(&secret));

    database.run_script(&ann, "DROP SECRET s").unwrap();
    assert_eq!(
        (database.authenticate(secret_token), database.authenticate(Credentials::Secret(secret.clone()))),
        (None, None)
    );
    assert!(database.authenticate(password_token.clone()).is_some());
    database.run_script(&ann, "ALTER PASSWORD -p new").unwrap();
    assert_eq!((database.authenticate(password_token), database.authenticate_user("ann", "a b")), (None, None));

    let latest_token = create_token(None, None);
    database.run_script(&Principal::unrestricted(), "DROP USER ann CREATE USER -u ann -p new").unwrap();
    assert_eq!(
        (database.authenticate(latest_token), database.authenticate_user("ann", "new").unwrap().get_role("A")),
        (None, None)
    );
}

#[test]
fn graph_scoped_token_has_no_other_permissions() {
    let database = TestDatabase::with_users();
    let token = Accounts::create_token(
        &database.0,
        &database.authenticate_user("root", "r00t").unwrap().create_context(),
        None,
        Some("A"),
        None,
    )
    .unwrap();
    let restricted_principal = database.authenticate(Credentials::Token(token.value)).unwrap();
    assert_eq!(["A", "B", ""].map(|graph| restricted_principal.get_role(graph)), [Some(Role::Admin), None, None]);
    assert!(Accounts::create_token(&database.0, &restricted_principal.create_context(), None, None, None).is_err());
    for script in ["CREATE SECRET", "ALTER PASSWORD -p mine"] {
        assert_eq!(database.run_script(&restricted_principal, script).unwrap_err().kind(), ErrorKind::Forbidden);
    }
}
