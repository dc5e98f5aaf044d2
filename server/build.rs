//! Builds the web console with npm, for `routes/console.rs` to embed. Without npm the server is built without it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// The inputs of the console build. Only a change to one of them reruns this script.
const SOURCES: &[&str] = &[
    "console/package.json",
    "console/package-lock.json",
    "console/tsconfig.json",
    "console/src",
    "cli/src/demo/karate.gsql",
    "cli/src/demo/members.csv",
    "cli/src/demo/ties.csv",
];

fn main() {
    println!("cargo::rustc-check-cfg=cfg(console)");
    for source in SOURCES {
        println!("cargo::rerun-if-changed=../{source}");
    }
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    match build_console(&output_directory.join("web")) {
        Ok(()) => println!("cargo::rustc-cfg=console"),
        Err(cause) => {
            println!("cargo::warning=The web console was not built; see docs/console.md.");
            cause.to_string().lines().take(10).for_each(|line| println!("cargo::warning={line}"));
        }
    }
}

/// Builds in a copy of the sources, since a build script may write only to `OUT_DIR`.
fn build_console(staging_directory: &Path) -> io::Result<()> {
    if staging_directory.exists() {
        fs::remove_dir_all(staging_directory)?;
    }
    for source in SOURCES {
        copy_recursively(&Path::new("..").join(source), &staging_directory.join(source))?;
    }
    let console_directory = staging_directory.join("console");
    run_npm(
        &console_directory,
        "ci --omit=dev --ignore-scripts --prefer-offline --fetch-retries=0 --no-audit --no-fund",
    )?;
    run_npm(&console_directory, "run build")?;
    fs::remove_dir_all(console_directory.join("node_modules"))
}

fn copy_recursively(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        return from.read_dir()?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy_recursively(&from.join(&name), &to.join(name))
        });
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::copy(from, to).map(drop)
}

fn run_npm(directory: &Path, arguments: &str) -> io::Result<()> {
    let create_error = |cause: &dyn std::fmt::Display| io::Error::other(format!("npm {arguments}: {cause}"));
    let output = Command::new("npm")
        .args(arguments.split(' '))
        .current_dir(directory)
        .output()
        .map_err(|cause| create_error(&cause))?;
    if output.status.success() { Ok(()) } else { Err(create_error(&String::from_utf8_lossy(&output.stderr))) }
}
