//! The flags of `RUN LOADING JOB`.

use std::ops::RangeInclusive;

use oncilla_gsql::find_setting;
use oncilla_storage::{Error, Result, bail_invalid, parse_float, parse_uint};
use oncilla_syntax::ast::Setting;

use super::FileReport;
use super::options::check_keys;

pub(crate) const ALL_LINES: RangeInclusive<u64> = 0..=u64::MAX;

/// `-noprint` only shortens TigerGraph's progress output, so it has no effect here.
const FLAG_NAMES: &[&str] = &["-dryrun", "-n", "-max_num_error", "-max_percent_error", "-noprint"];

/// The limits of one run of a loading job.
#[derive(Clone, Debug, Default)]
pub struct RunFlags {
    /// Whether the files are read and reported without writing.
    pub is_dry_run: bool,
    /// The line numbers to read from each file, or `None` for all.
    pub line_range: Option<RangeInclusive<u64>>,
    /// The run fails if the sum of [`FileReport::count_errors`] exceeds this.
    pub max_error_count: Option<u64>,
    /// The run fails if a greater percentage of its lines has an error or is filtered out.
    pub max_rejected_percent: Option<f64>,
}

/// Parses `last` or `first,last`, where `$` means the end of the file.
fn parse_line_range(text: &str) -> Option<RangeInclusive<u64>> {
    let (first_line, last_line) = text.split_once(',').unwrap_or(("1", text));
    Some(parse_uint(first_line)?..=if last_line.trim() == "$" { u64::MAX } else { parse_uint(last_line)? })
}

fn parse_flag<T>(
    flags: &[Setting],
    key: &str,
    expected: &str,
    parse_value: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let create_error = || Error::invalid(format!("{key} takes {expected}."));
    find_setting(flags, key).map(|value| parse_value(&value.text).ok_or_else(create_error)).transpose()
}

impl RunFlags {
    /// Parses the `flags` of a `RUN LOADING JOB` command. Fails on an unknown flag or an invalid value.
    pub fn from_settings(flags: &[Setting]) -> Result<Self> {
        check_keys(flags, FLAG_NAMES, "flag").map_err(|diagnostic| Error::invalid(diagnostic.message))?;
        // The parser sets the value of a valueless flag to the flag's name.
        let parse_switch = |key| parse_flag(flags, key, "no value", |text| text.starts_with('-').then_some(()));
        parse_switch("-noprint")?;
        let flags = Self {
            is_dry_run: parse_switch("-dryrun")?.is_some(),
            line_range: parse_flag(flags, "-n", "line numbers, as LAST or FIRST,LAST", parse_line_range)?,
            max_error_count: parse_flag(flags, "-max_num_error", "a count", parse_uint)?,
            max_rejected_percent: parse_flag(flags, "-max_percent_error", "a percentage", parse_float)?,
        };
        flags.check_ranges().map(|()| flags)
    }

    /// Fails if `line_range` is empty, or `max_rejected_percent` is not between 0 and 100.
    pub fn check_ranges(&self) -> Result<()> {
        if let Some(line_range) = self.line_range.as_ref().filter(|line_range| line_range.is_empty()) {
            bail_invalid!("The first line, {}, is after the last line, {}.", line_range.start(), line_range.end());
        }
        match self.max_rejected_percent {
            Some(percent) if !(0.0..=100.0).contains(&percent) => {
                bail_invalid!("max_percent_error must be between 0 and 100, found {percent}.")
            }
            _ => Ok(()),
        }
    }

    /// Fails if the files together exceed a limit.
    pub(super) fn check_limits<'a>(&self, reports: impl Iterator<Item = &'a FileReport> + Clone) -> Result<()> {
        let sum_counts = |get_count: fn(&FileReport) -> u64| reports.clone().map(get_count).sum::<u64>();
        let (error_count, line_count) =
            (sum_counts(FileReport::count_errors), sum_counts(|report| report.line_counts.total_count));
        let rejected_count = sum_counts(|report| report.line_counts.failed_count + report.line_counts.filtered_count);
        let cause = match (self.max_error_count, self.max_rejected_percent) {
            (Some(max), _) if error_count > max => format!("the error count {error_count} exceeds max_num_error {max}"),
            (_, Some(max)) if rejected_count as f64 * 100.0 > max * line_count as f64 => {
                format!("{rejected_count} of {line_count} lines were rejected, which exceeds max_percent_error {max}")
            }
            _ => return Ok(()),
        };
        let details: String = reports.map(|report| format!("\n{report}")).collect();
        bail_invalid!("Nothing was loaded, because {cause}.{details}")
    }
}
