//! Soundex phonetic codes.

use itertools::Itertools;

use super::FunctionImpl::Infallible;
use super::{FunctionEntry, to_int_value};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    ("soundex(text STRING) STRING", "The four-character Soundex code",
        Infallible(|_, args| compute_soundex(args[0].as_str()).into())),
    ("difference(a STRING, b STRING) INT", "The number of positions, from 0 to 4, at which the Soundex codes match",
        Infallible(|_, args| to_int_value(count_matching_characters(args[0].as_str(), args[1].as_str())))),
];

fn compute_soundex(text: &str) -> String {
    const GROUPS: [&str; 6] = ["BFPV", "CGJKQSXZ", "DT", "L", "MN", "R"];
    let get_digit = |letter| GROUPS.iter().zip('1'..).find(|(group, _)| group.contains(letter)).map(|(_, digit)| digit);
    let mut letters = text.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_uppercase());
    let Some(first_letter) = letters.next() else { return String::new() };
    // A vowel separates two equal codes; H and W do not.
    let codes =
        [first_letter].into_iter().chain(letters.filter(|letter| !matches!(letter, 'H' | 'W'))).map(get_digit).dedup();
    [first_letter].into_iter().chain(codes.skip(1).flatten()).chain(['0'; 3]).take(4).collect()
}

fn count_matching_characters(a: &str, b: &str) -> usize {
    compute_soundex(a).chars().zip(compute_soundex(b).chars()).filter(|(a, b)| a == b).count()
}
