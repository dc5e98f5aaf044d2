//! Uploads local files to a loading job, with a progress bar.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use indicatif::ProgressBar;
use itertools::Itertools;
use oncilla_client::{LoadOptions, LoadReport, Upload};
use oncilla_server::MAX_BODY_BYTES;
use tokio::io::AsyncRead;

use crate::output::escape_control_characters;
use crate::progress::create_hidden_bar;
use crate::remote::BlockingClient;

pub(crate) fn get_file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Opens `path` as a reader that advances `progress_bar`.
pub(crate) fn open_with_progress(path: &Path, progress_bar: &ProgressBar) -> Result<impl AsyncRead + Send + use<>> {
    let (file, byte_count) = File::open(path)
        .and_then(|file| file.metadata().map(|metadata| (file, metadata.len())))
        .map_err(|cause| anyhow!("cannot read {}: {cause}", path.display()))?;
    progress_bar.set_length(byte_count);
    progress_bar.set_message(escape_control_characters(&format!("uploading {}", get_file_name(path))));
    Ok(progress_bar.wrap_async_read(tokio::fs::File::from_std(file)))
}

/// Uploads the file at `path`, and returns the formatted load report.
pub(crate) fn upload_file(remote: &mut BlockingClient, graph: &str, upload: Upload, path: &Path) -> Result<String> {
    let (upload, progress_bar) = (Upload { name: Some(get_file_name(path)), ..upload }, create_hidden_bar());
    let reader = open_with_progress(path, &progress_bar)?;
    let report =
        remote.send_request_with_progress(&progress_bar, async |client| client.upload(graph, &upload, reader).await)?;
    Ok(format_report(&get_file_name(path), &report))
}

/// Loads the files in one transaction, and returns the report of each.
pub(crate) fn upload_files(
    remote: &mut BlockingClient,
    graph: &str,
    job: &str,
    options: &LoadOptions,
    files: Vec<(Upload, PathBuf)>,
) -> Result<Vec<String>> {
    let get_size = |path: &Path| {
        path.metadata()
            .map(|metadata| metadata.len())
            .map_err(|cause| anyhow!("cannot read {}: {cause}", path.display()))
    };
    let total_bytes = files.iter().map(|(_, path)| get_size(path)).sum::<Result<u64>>()?;
    ensure!(
        total_bytes < MAX_BODY_BYTES as u64,
        "The local files total {} MB, and one run can upload {} MB. Compress them with gzip or zstd, or load them in \
         several runs with USING.",
        total_bytes >> 20,
        MAX_BODY_BYTES >> 20
    );
    let (names, progress_bar) = (files.iter().map(|(_, path)| get_file_name(path)).collect_vec(), create_hidden_bar());
    let file_bar = progress_bar.clone();
    let readers = files.into_iter().map(move |(upload, path)| {
        file_bar.set_position(0);
        let reader = open_with_progress(&path, &file_bar).map_err(std::io::Error::other)?;
        Ok((Upload { name: Some(get_file_name(&path)), ..upload }, reader))
    });
    let reports = remote.send_request_with_progress(&progress_bar, async |client| {
        client.upload_files(graph, job, options, readers).await
    })?;
    Ok(names.iter().zip(&reports).map(|(name, report)| format_report(name, report)).collect())
}

pub(crate) fn format_report(name: &str, report: &LoadReport) -> String {
    let format_counts =
        |counts: &BTreeMap<String, u64>| counts.iter().map(|(reason, count)| format!(", {reason} {count}")).join("");
    let type_lines =
        report.types.iter().map(|ty| format!("{}: valid {}{}", ty.name, ty.valid, format_counts(&ty.faults)));
    let rejection_lines = report.rejected.iter().map(|rejection| {
        let column = rejection.column.as_ref().map(|name| format!(", column {name}")).unwrap_or_default();
        format!("line {}{column}: {}", rejection.line, rejection.reason)
    });
    let summary = format!("{name}: valid lines {}{}", report.valid_lines, format_counts(&report.line_faults));
    [summary].into_iter().chain(type_lines).chain(rejection_lines).chain(report.notes.iter().cloned()).join("\n  ")
}
