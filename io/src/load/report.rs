//! The load report: counts of accepted and rejected lines.

use std::collections::BTreeMap;
use std::fmt;

/// The maximum number of rejections that the report of one file details.
const MAX_REPORTED_REJECTIONS: usize = 10;

/// Why a line, or one of its vertices or edges, was not loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RejectReason {
    /// The line satisfies the job's REJECT_LINE_RULE.
    RejectLine,
    /// The line has too few fields.
    NotEnoughToken,
    /// The line has more fields than COLUMNS allows.
    TooManyToken,
    /// The line is a comment among the data.
    Comment,
    /// The line is not JSON.
    InvalidJson,
    /// The line has an unclosed quote.
    UnclosedQuote,
    /// The line does not satisfy the destination's WHERE.
    FailedCondition,
    /// The destination's WHERE, or the REJECT_LINE_RULE, cannot be evaluated.
    InvalidCondition,
    /// The id is empty.
    NoIdFound,
    /// The id cannot be parsed.
    InvalidPrimaryId,
    /// An attribute cannot be parsed.
    InvalidAttribute,
    /// The vertex exists but must be new, or an endpoint of the edge is missing but must exist.
    Skipped,
}

impl RejectReason {
    /// The name of the reason's counter in an HTTP response.
    pub fn counter_name(self) -> &'static str {
        match self {
            Self::RejectLine => "rejectLine",
            Self::NotEnoughToken => "notEnoughToken",
            Self::TooManyToken => "tooManyToken",
            Self::Comment => "commentLine",
            Self::InvalidJson => "invalidJson",
            Self::UnclosedQuote => "unclosedQuote",
            Self::FailedCondition => "failedConditionLine",
            Self::InvalidCondition => "invalidCondition",
            Self::NoIdFound => "noIdFound",
            Self::InvalidPrimaryId => "invalidPrimaryId",
            Self::InvalidAttribute => "invalidAttribute",
            Self::Skipped => "skippedObject",
        }
    }

    /// Whether a rule of the job caused the rejection, so that it is not an error.
    fn is_intended(self) -> bool {
        matches!(self, Self::RejectLine | Self::Comment | Self::FailedCondition | Self::Skipped)
    }
}

/// One line that was not loaded, in whole or in part.
#[derive(Clone, Debug)]
pub struct Rejection {
    /// The one-based line number.
    pub line: u64,
    /// The name of the invalid column, or its index as in `$2`, if the error is in one column.
    pub column: Option<String>,
    /// The cause.
    pub reason: String,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = self.column.as_ref().map(|name| format!(", column {name}")).unwrap_or_default();
        write!(f, "{}{column}: {}", self.line, self.reason)
    }
}

/// The counts for one vertex or edge type.
#[derive(Clone, Debug, Default)]
pub struct TypeCounts {
    /// Whether it is an edge type.
    pub is_edge: bool,
    /// The number of elements that were loaded or deleted.
    pub valid_count: u64,
    /// The number of valid edges that overwrote a stored or earlier edge with the same endpoints and discriminators.
    pub overwritten_count: u64,
    /// The number of rejected elements, by reason.
    pub rejected_counts: BTreeMap<RejectReason, u64>,
}

/// The outcome of a line in one statement or destination. The maximum over all of them is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LineOutcome {
    RejectedByRule,
    FailedCondition,
    Accepted,
    Error,
}

/// Counts of data lines, in which a line occurs once however many destinations it has.
#[derive(Clone, Copy, Debug, Default)]
pub struct LineCounts {
    /// All lines except headers, comments and blank lines.
    pub total_count: u64,
    /// The lines with at least one error.
    pub failed_count: u64,
    /// The lines without an error that no destination accepted.
    pub filtered_count: u64,
    /// The filtered lines for which a WHERE, and not REJECT_LINE_RULE, was the cause.
    pub failed_condition_count: u64,
}

/// The counts for one file or upload.
#[derive(Clone, Debug, Default)]
pub struct FileReport {
    /// The name of the file.
    pub name: String,
    /// The number of lines that were passed to the destinations.
    pub valid_line_count: u64,
    /// The number of lines that were rejected before any destination, by reason.
    pub rejected_line_counts: BTreeMap<RejectReason, u64>,
    /// The counts by type name.
    pub types: BTreeMap<String, TypeCounts>,
    /// The first errors, in line order.
    pub rejections: Vec<Rejection>,
    /// Informational messages, such as whether the first line was read as a header.
    pub notices: Vec<String>,
    /// The lines by outcome.
    pub line_counts: LineCounts,
    /// While a chunk is read: the number of its first line, and the outcome of each line from there.
    first_line: u64,
    outcomes: Vec<Option<LineOutcome>>,
}

impl FileReport {
    pub(super) fn with_name(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub(super) fn for_chunk(first_line: u64) -> Self {
        Self { first_line, ..Self::default() }
    }

    #[inline]
    pub(super) fn record_outcome(&mut self, line: u64, outcome: LineOutcome) {
        let index = (line - self.first_line) as usize;
        if index >= self.outcomes.len() {
            self.outcomes.resize((index + 1).next_power_of_two(), None);
        }
        self.outcomes[index] = self.outcomes[index].max(Some(outcome));
    }

    /// Moves the outcomes of a chunk to `line_counts`.
    pub(super) fn count_outcomes(&mut self) {
        for outcome in std::mem::take(&mut self.outcomes).into_iter().flatten() {
            self.line_counts.total_count += 1;
            self.line_counts.failed_count += u64::from(outcome == LineOutcome::Error);
            self.line_counts.filtered_count += u64::from(outcome < LineOutcome::Accepted);
            self.line_counts.failed_condition_count += u64::from(outcome == LineOutcome::FailedCondition);
        }
    }

    pub(super) fn record_error(&mut self, line: u64, column: Option<&str>, format_reason: impl FnOnce() -> String) {
        self.record_outcome(line, LineOutcome::Error);
        self.record_rejection(line, column, format_reason);
    }

    fn record_rejection(&mut self, line: u64, column: Option<&str>, format_reason: impl FnOnce() -> String) {
        let insert_index = self.rejections.partition_point(|rejection| rejection.line <= line);
        if insert_index < MAX_REPORTED_REJECTIONS {
            self.rejections
                .insert(insert_index, Rejection { line, column: column.map(Into::into), reason: format_reason() });
            self.rejections.truncate(MAX_REPORTED_REJECTIONS);
        }
    }

    pub(super) fn reject_line(
        &mut self,
        reject_reason: RejectReason,
        line: u64,
        format_reason: impl FnOnce() -> String,
    ) {
        *self.rejected_line_counts.entry(reject_reason).or_default() += 1;
        match reject_reason {
            RejectReason::Comment => {}
            RejectReason::RejectLine => self.record_outcome(line, LineOutcome::RejectedByRule),
            _ => self.record_error(line, None, format_reason),
        }
    }

    pub(super) fn get_type_counts_mut(&mut self, name: &str, is_edge: bool) -> &mut TypeCounts {
        if !self.types.contains_key(name) {
            self.types.insert(name.to_owned(), TypeCounts { is_edge, ..TypeCounts::default() });
        }
        self.types.get_mut(name).expect("the entry was inserted above")
    }

    /// Merges the report of a later chunk into this one.
    pub(super) fn merge(&mut self, other: Self) {
        let merge_counts = |totals: &mut BTreeMap<RejectReason, u64>, other_counts: BTreeMap<RejectReason, u64>| {
            other_counts
                .into_iter()
                .for_each(|(reject_reason, count)| *totals.entry(reject_reason).or_default() += count)
        };
        self.valid_line_count += other.valid_line_count;
        self.line_counts.total_count += other.line_counts.total_count;
        self.line_counts.failed_count += other.line_counts.failed_count;
        self.line_counts.filtered_count += other.line_counts.filtered_count;
        self.line_counts.failed_condition_count += other.line_counts.failed_condition_count;
        merge_counts(&mut self.rejected_line_counts, other.rejected_line_counts);
        for (name, other_counts) in other.types {
            let counts = self.get_type_counts_mut(&name, other_counts.is_edge);
            counts.valid_count += other_counts.valid_count;
            counts.overwritten_count += other_counts.overwritten_count;
            merge_counts(&mut counts.rejected_counts, other_counts.rejected_counts);
        }
        other.rejections.into_iter().for_each(|rejection| {
            self.record_rejection(rejection.line, rejection.column.as_deref(), || rejection.reason)
        });
        other.notices.into_iter().for_each(|notice| self.add_notice(notice));
    }

    /// Returns this report merged with `other`.
    pub fn into_merged(mut self, other: Self) -> Self {
        self.merge(other);
        self
    }

    pub(super) fn add_notice(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    /// Counts the lines and elements that were rejected by an error, rather than by a rule of the job.
    pub fn count_errors(&self) -> u64 {
        let reasons =
            self.rejected_line_counts.iter().chain(self.types.values().flat_map(|counts| &counts.rejected_counts));
        reasons.filter(|(reject_reason, _)| !reject_reason.is_intended()).map(|(_, count)| count).sum()
    }

    /// Whether the file has lines, and each was rejected by an error rather than by a rule of the job.
    pub(super) fn is_fully_rejected(&self) -> bool {
        let reasons = self
            .rejected_line_counts
            .keys()
            .chain(self.types.values().flat_map(|counts| counts.rejected_counts.keys()));
        !self.rejections.is_empty()
            && self.types.values().all(|counts| counts.valid_count == 0)
            && !reasons
                .into_iter()
                .any(|&reject_reason| reject_reason.is_intended() && reject_reason != RejectReason::Comment)
    }
}

impl fmt::Display for FileReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_counts = |totals: &BTreeMap<RejectReason, u64>| {
            totals
                .iter()
                .map(|(reject_reason, count)| format!(", {} {count}", reject_reason.counter_name()))
                .collect::<String>()
        };
        write!(f, "{}: valid lines {}{}", self.name, self.valid_line_count, format_counts(&self.rejected_line_counts))?;
        for (name, counts) in &self.types {
            write!(f, "\n  {name}: valid {}{}", counts.valid_count, format_counts(&counts.rejected_counts))?;
            if counts.overwritten_count > 0 {
                write!(f, ", overwrittenObject {}", counts.overwritten_count)?;
            }
        }
        self.rejections.iter().try_for_each(|rejection| write!(f, "\n  line {rejection}"))?;
        self.notices.iter().try_for_each(|notice| write!(f, "\n  {notice}"))
    }
}
