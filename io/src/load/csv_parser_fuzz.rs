//! Seeded mutation fuzzer for the CSV parser.
//!
//! `ONCILLA_FUZZ_SECONDS` extends the run, which then also prints the inputs whose parse time seems to grow
//! superlinearly. That measure is wall-clock time, so a loaded machine causes false positives.

use std::time::{Duration, Instant};

use fastrand::Rng;
use itertools::Itertools;

use super::csv_parser::{Format, Quoting, RecordStatus};

const DEFAULT_CASE_COUNT: u64 = 2_000;
const FRAGMENTS: [&str; 18] =
    [",", ",", "\"", "\"", "\"\"", "'", "\n", "\n", "\r\n", "\r", " ", "\t", "#", "a", "é", "||", "\u{feff}", "'="];

fn generate_text(rng: &mut Rng, max_fragment_count: usize) -> String {
    (0..rng.usize(..=max_fragment_count)).map(|_| FRAGMENTS[rng.usize(..FRAGMENTS.len())]).collect()
}

fn generate_format(rng: &mut Rng) -> Format {
    Format {
        separator: rng.choice([",", ",", ",", "", " ", "||", "é", "\"", ",\"", "\",", "\r", "\n"]).unwrap().into(),
        line_end: rng.choice(["\n", "\n", "\n", "\r", "||", "é", "\"", " ", ",\n"]).unwrap().into(),
        quoting: rng.choice([Quoting::None, Quoting::Lenient, Quoting::Strict(b'"'), Quoting::Strict(b'\'')]).unwrap(),
        skipped_line_count: rng.u64(..2),
        comment_prefix: rng.bool().then(|| "#".into()),
        should_skip_spaces: rng.bool(),
        has_formula_guards: rng.bool(),
        ..Format::default()
    }
}

fn mutate_bytes(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let start = rng.usize(..=bytes.len());
    let end = rng.usize(start..=bytes.len().min(start + 8));
    let replacement = match rng.u8(..16) {
        0 => vec![rng.u8(..)],
        1..5 => bytes[start..end].repeat(rng.usize(..4)),
        _ => generate_text(rng, 3).into_bytes(),
    };
    bytes.splice(start..end, replacement);
}

/// Calls `visit_record` with the line number, status and fields of each record, up to the first decoding error.
fn parse_records(
    format: &Format,
    bytes: &[u8],
    mut visit_record: impl FnMut(u64, RecordStatus, &[std::borrow::Cow<'_, str>]),
) {
    for chunk in format.read_chunks(bytes).map_while(Result::ok) {
        let (mut records, mut fields) = (format.parse_chunk(&chunk), Vec::new());
        while let Some((line, status)) = records.read_record(&mut fields) {
            visit_record(line, status, &fields);
        }
    }
}

/// Checks that a random RFC 4180 table parses to its fields and line numbers, and returns its text.
fn check_round_trip(rng: &mut Rng) -> String {
    let (mut text, mut expected, mut actual) = (String::new(), Vec::new(), Vec::new());
    for _ in 0..rng.usize(1..5) {
        let (line, fields) =
            (text.matches('\n').count() as u64 + 1, (0..rng.usize(1..5)).map(|_| generate_text(rng, 4)));
        let fields = fields.collect_vec();
        text += &fields.iter().map(|field| format!("\"{}\"", field.replace('"', "\"\""))).join(",");
        text += if rng.bool() { "\n" } else { "\r\n" };
        expected.push((line, true, fields));
    }
    let format = Format { quoting: Quoting::Strict(b'"'), ..Format::default() };
    parse_records(&format, text.as_bytes(), |line, status, fields| {
        actual.push((line, status == RecordStatus::Valid, fields.iter().map(ToString::to_string).collect_vec()));
    });
    assert_eq!(actual, expected, "{text:?}");
    text
}

/// Whether parse time grows more than 24 times when `unit` is repeated to 8 times `base_size` bytes.
fn is_superlinear(format: &Format, [prefix, unit, suffix]: &[String; 3], base_size: usize) -> bool {
    // An even count gives both inputs the same quote parity, so that they take the same path through the parser.
    let repeat_count = (base_size / unit.len().max(1)).next_multiple_of(2);
    let inputs = [repeat_count, 8 * repeat_count].map(|count| format!("{prefix}{}{suffix}", unit.repeat(count)));
    let mut min_durations = [Duration::MAX; 2];
    // The minimum over several attempts discards the time during which the thread was preempted.
    for _ in 0..8 {
        for (input, min_duration) in inputs.iter().zip(&mut min_durations) {
            let start_time = Instant::now();
            parse_records(format, input.as_bytes(), |_, _, _| {});
            *min_duration = start_time.elapsed().min(*min_duration);
        }
        if min_durations[1] < min_durations[0] * 24 {
            return false;
        }
    }
    true
}

#[test]
fn mutated_csv_parses_without_panic_and_with_ascending_line_numbers() {
    let seconds = std::env::var("ONCILLA_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let (deadline, mut seed, mut growth_case_count) = (Instant::now() + Duration::from_secs(seconds), 0, 0);
    while seed < DEFAULT_CASE_COUNT || Instant::now() < deadline {
        let rng = &mut Rng::with_seed(seed);
        let (mut bytes, format, mut previous_line) = (check_round_trip(rng).into_bytes(), generate_format(rng), 0);
        (0..rng.usize(1..8)).for_each(|_| mutate_bytes(rng, &mut bytes));
        parse_records(&format, &bytes, |line, status, fields| {
            assert!(line > previous_line && (status != RecordStatus::Valid || !fields.is_empty()), "seed {seed}");
            previous_line = line;
        });
        if seconds > 0 && seed % 100 == 0 {
            growth_case_count += 1;
            let input = [3, 5, 3].map(|max_fragment_count| generate_text(rng, max_fragment_count));
            // The small size comes first, so that a quadratic case is reported before it stalls the run.
            if [1 << 10, 16 << 10].into_iter().any(|base_size| is_superlinear(&format, &input, base_size)) {
                println!("Possibly superlinear at seed {seed}: prefix, unit and suffix {input:?} with {format:?}");
            }
        }
        seed += 1;
    }
    println!("{seed} mutation cases, {growth_case_count} growth cases");
}
