//! Parser for the `filter` option: comma-separated comparisons of an attribute with a literal.

use oncilla_query::element_api::Filter;
use oncilla_query::storage::CompareOp;
use oncilla_query::{Error, ErrorKind, Result};

/// Two-character operators precede their one-character prefixes.
const OPERATORS: [(&str, CompareOp); 7] = [
    ("!=", CompareOp::NotEqual),
    ("<=", CompareOp::LessOrEqual),
    (">=", CompareOp::GreaterOrEqual),
    ("==", CompareOp::Equal),
    ("=", CompareOp::Equal),
    ("<", CompareOp::Less),
    (">", CompareOp::Greater),
];

/// Parses all of `source` or fails: a partly parsed filter would widen a DELETE.
pub(super) fn parse_filters(source: &str) -> Result<Vec<Filter>> {
    let (mut parser, mut filters) = (Parser { source, remaining: source.trim_start() }, Vec::new());
    loop {
        filters.push(parser.parse_comparison()?);
        if parser.remaining.is_empty() {
            return Ok(filters);
        }
        if !parser.consume_symbol(",") {
            return Err(parser.create_error("',' or the end of the filter"));
        }
    }
}

struct Parser<'a> {
    source: &'a str,
    /// Never starts with whitespace.
    remaining: &'a str,
}

impl<'a> Parser<'a> {
    fn parse_comparison(&mut self) -> Result<Filter> {
        let attribute = self.take_while(|c| c.is_alphanumeric() || c == '_');
        if attribute.is_empty() {
            return Err(self.create_error("an attribute name"));
        }
        let Some((_, operator)) = OPERATORS.into_iter().find(|(symbol, _)| self.consume_symbol(symbol)) else {
            return Err(self.create_error("one of =, !=, <, <=, > and >="));
        };
        let value =
            if self.remaining.starts_with('"') { self.parse_quoted_value()? } else { self.parse_unquoted_value()? };
        Ok(Filter::Compare(attribute.to_owned(), operator, value))
    }

    /// As in CSV, a doubled quote is an escaped quote.
    fn parse_quoted_value(&mut self) -> Result<String> {
        let (mut segments, mut remaining) = (Vec::new(), self.remaining);
        while let Some(quoted_text) = remaining.strip_prefix('"') {
            let (segment, suffix) =
                quoted_text.split_once('"').ok_or_else(|| self.create_error("a terminated string"))?;
            segments.push(segment);
            remaining = suffix;
        }
        self.remaining = remaining.trim_start();
        Ok(segments.join("\""))
    }

    /// A number, a single word, or a date with an optional time.
    fn parse_unquoted_value(&mut self) -> Result<String> {
        let is_value_character = |c: char| c.is_alphanumeric() || "_-+.:@/".contains(c);
        let has_leading_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let value = self.take_while(is_value_character);
        if value.is_empty() {
            return Err(self.create_error("a value"));
        }
        if has_leading_digit(value) && value.contains(['-', '/']) && has_leading_digit(self.remaining) {
            return Ok(format!("{value} {}", self.take_while(is_value_character)));
        }
        Ok(value.to_owned())
    }

    fn consume_symbol(&mut self, symbol: &str) -> bool {
        self.remaining.strip_prefix(symbol).map(|suffix| self.remaining = suffix.trim_start()).is_some()
    }

    fn take_while(&mut self, predicate: impl Fn(char) -> bool) -> &'a str {
        let (token, suffix) =
            self.remaining.split_at(self.remaining.find(|c| !predicate(c)).unwrap_or(self.remaining.len()));
        self.remaining = suffix.trim_start();
        token
    }

    fn create_error(&self, expected: &str) -> Error {
        let column = self.source[..self.source.len() - self.remaining.len()].chars().count() + 1;
        let message = format!(
            "Invalid filter '{}': expected {expected} at column {column}. Separate comparisons with commas and put \
             strings in double quotes, as in age>30,name=\"Ann Lee\".",
            self.source
        );
        Error::new(ErrorKind::InvalidArgument, message)
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use itertools::Itertools;

    use super::*;

    const VALID_FILTERS: [(&str, &str); 6] = [
        ("age>30", r#"age>"30""#),
        (" a <= -1.5e3 , b==true", r#"a<="-1.5e3",b=="true""#),
        (r#"name!="a,b AND n>1",c=é"#, r#"name!="a,b AND n>1",c=="é""#),
        (r#"name="say ""hi""",path="C:\""#, r#"name=="say ""hi""",path=="C:\""#),
        ("born>=2020-01-02 03:04:05,n<1", r#"born>="2020-01-02 03:04:05",n<"1""#),
        (r#"name="""#, r#"name=="""#),
    ];

    fn format_filters(filters: &[Filter]) -> String {
        let format_filter = |filter: &Filter| {
            let Filter::Compare(attribute, operator, value) = filter else { panic!("unexpected {filter:?}") };
            let (symbol, _) = OPERATORS.iter().find(|(_, candidate)| candidate == operator).unwrap();
            format!("{attribute}{symbol}\"{}\"", value.replace('"', "\"\""))
        };
        filters.iter().map(format_filter).join(",")
    }

    #[test]
    fn valid_filters_parse_to_their_comparisons() {
        for (source, expected) in VALID_FILTERS {
            assert_eq!(format_filters(&parse_filters(source).unwrap()), expected);
        }
    }

    #[test]
    fn incomplete_filters_fail_at_the_first_invalid_column() {
        for (source, column) in [
            (r#"name!="a" AND n>100"#, 11),
            ("name!=a or b", 9),
            ("name!='a'", 7),
            ("name!=“a”", 7),
            (r#"name!="a"#, 7),
            ("name!=a;n>1", 8),
            ("name!=", 7),
            ("n<>1", 3),
            ("n>1,", 5),
            (",", 1),
            (" ", 2),
            ("active", 7),
        ] {
            let error = parse_filters(source).unwrap_err();
            assert!(error.message().contains(&format!("at column {column}.")), "{error}");
        }
    }

    fn mutate_source(source: &mut Vec<char>, rng: &mut fastrand::Rng) {
        let start = rng.usize(..=source.len());
        let end = rng.usize(start..=source.len().min(start + 8));
        let replacement = match rng.u8(..5) {
            0 => Vec::new(),
            1 => vec![rng.char(..)],
            2 => source[start..end].repeat(rng.usize(2..5)),
            3 => format!(",{}", rng.choice(VALID_FILTERS).unwrap().0).chars().collect(),
            _ => vec![rng.choice("\"',=!<> \t\\-:0a\0".chars().collect_vec()).unwrap()],
        };
        source.splice(start..end, replacement);
    }

    /// An accepted filter must keep every character but whitespace, quotes and the optional `=` of `==`.
    fn assert_lossless(source: &str) -> bool {
        let Ok(filters) = parse_filters(source) else { return false };
        let formatted_filters = format_filters(&filters);
        let normalize_text = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '"' || c == '=', "");
        assert_eq!(normalize_text(source), normalize_text(&formatted_filters), "{source:?}");
        assert_eq!(format_filters(&parse_filters(&formatted_filters).unwrap()), formatted_filters, "{source:?}");
        true
    }

    /// `ONCILLA_FUZZ_SECONDS` extends the run. Some inputs are 1 MB, on which a quadratic parser would not finish.
    #[test]
    fn mutated_filters_parse_losslessly_or_fail() {
        let seconds = std::env::var("ONCILLA_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
        let (mut rng, start_time) = (fastrand::Rng::with_seed(1), Instant::now());
        let (mut input_count, mut accepted_count, mut max_parse_duration) = (0_u64, 0_u64, Duration::ZERO);
        while input_count < 10_000 || start_time.elapsed().as_secs() < seconds {
            let mut source = rng.choice(VALID_FILTERS).unwrap().0.chars().collect_vec();
            (0..rng.u8(1..6)).for_each(|_| mutate_source(&mut source, &mut rng));
            accepted_count += u64::from(assert_lossless(&String::from_iter(&source)));
            if input_count % 2000 == 0 && !source.is_empty() {
                let first_index = rng.usize(..source.len());
                let last_index = rng.usize(first_index..source.len());
                let repeated_fragment = String::from_iter(&source[first_index..=last_index])
                    .repeat((1 << 20) / (last_index + 1 - first_index));
                let large_input = String::from_iter(&source[..first_index])
                    + &repeated_fragment
                    + &String::from_iter(&source[last_index + 1..]);
                let parse_start_time = Instant::now();
                drop(parse_filters(&large_input));
                max_parse_duration = max_parse_duration.max(parse_start_time.elapsed());
            }
            input_count += 1;
        }
        println!("{input_count} inputs, {accepted_count} accepted, slowest 1 MB input: {max_parse_duration:?}");
        assert!((input_count / 50..input_count / 2).contains(&accepted_count), "{accepted_count} of {input_count}");
    }
}
