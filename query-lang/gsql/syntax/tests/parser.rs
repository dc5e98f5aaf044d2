//! Parse time and the location of syntax errors.

use oncilla_syntax::ast::{CommandKind, ExprKind};
use oncilla_syntax::{parse_expression, parse_script};

/// Each input would take longer than any test run if a level of nesting doubled the time.
#[test]
fn nested_constructs_parse_without_exponential_backtracking() {
    const DEPTH: usize = 45;
    let wrap_in_query = |body: String| format!("INTERPRET QUERY () {{ {body} }}");
    let accum = "X = SELECT a FROM V:a ACCUM ".to_owned() + &"IF true THEN IF true THEN INT x=1 ELSE ".repeat(DEPTH);
    assert!(parse_script(&wrap_in_query(accum)).is_err());
    assert!(parse_script(&wrap_in_query("IF a THEN IF a THEN x = 1; ELSE ".repeat(DEPTH))).is_err());
    assert!(parse_expression(&("f(interval (".repeat(DEPTH) + "1" + &"))".repeat(DEPTH))).is_err());
    assert!(parse_expression(&("f(interval - ".repeat(DEPTH) + "1" + &")".repeat(DEPTH))).is_ok());
    assert!(parse_expression(&("interval - ".repeat(DEPTH) + "1")).is_ok());
}

#[test]
fn interval_is_keyword_only_with_unit() {
    let is_interval = |argument: &str| match parse_expression(&format!("f({argument})")).unwrap().kind {
        ExprKind::Call(call) => matches!(call.arguments[0].kind, ExprKind::Interval(..)),
        actual_kind => panic!("expected a call, found {actual_kind:?}"),
    };
    for argument in ["INTERVAL 3 DAY", "INTERVAL -1 + n MONTHS", "interval (n) hour", "INTERVAL day DAY"] {
        assert!(is_interval(argument), "{argument}");
    }
    for argument in ["interval", "interval - 1", "interval IN s", "interval * 2"] {
        assert!(!is_interval(argument), "{argument}");
    }
    assert!(parse_expression("f(3 DAY)").is_err());
}

#[test]
fn misspelled_keyword_reports_suggestion_at_its_span() {
    for (script, word, keyword) in [
        ("INTERPRET QUERY () { S = SELCT v FROM V:v; }", "SELCT", "SELECT"),
        ("INTERPRET QUERY () { S = SELECT v FORM V:v; }", "FORM", "FROM"),
        ("INTERPRET QUERY () { S = SELECT v FROM V:v WHER v.x > 1; }", "WHER", "WHERE"),
        ("INTERPRET QUERY () { FORECH i IN s DO PRINT i; END; }", "FORECH", "FOREACH"),
        ("INTERPRET QUERY () { WHLE (a > b) DO PRINT a; END; }", "WHLE", "WHILE"),
        ("LS\nCREAT VERTEX V (id INT PRIMARY KEY)", "CREAT", "CREATE"),
        ("SELECT * FROM V WHER x > 1", "WHER", "WHERE"),
    ] {
        let diagnostic = parse_script(script).unwrap_err();
        assert_eq!(&script[diagnostic.span.to_range()], word, "{}", diagnostic.message);
        assert!(diagnostic.message.ends_with(&format!("Did you mean {keyword}?")), "{}", diagnostic.message);
    }
    let missing_semicolon = parse_script("INTERPRET QUERY () { x = limits PRINT x; }").unwrap_err();
    assert!(missing_semicolon.message.contains("expected ';'"), "{}", missing_semicolon.message);
}

#[test]
fn file_variable_without_path_has_empty_value() {
    let commands = parse_script(r#"RUN LOADING JOB j USING f, g="a.csv""#).unwrap();
    let CommandKind::RunLoadingJob { options, .. } = &commands[0].kind else { panic!("expected RUN LOADING JOB") };
    let options: Vec<_> = options.iter().map(|option| (&*option.key.text, &*option.value.text)).collect();
    assert_eq!(options, [("f", ""), ("g", "a.csv")]);
}
