//! Serves the web console that `build.rs` builds. Its files contain no data, so they require no authentication.

use super::{GET, Route, create_route};
use crate::middleware::Access;
use crate::response::HandlerResult;
use crate::response::{ApiError, ApiResponse};

pub(super) const ROUTES: &[Route] = &[
    create_route(GET, "/", |_| serve_file("index.html")).with_access(Access::Public),
    create_route(GET, "/console/{file}", |request| serve_file(request.get_path_parameter("file").unwrap_or_default()))
        .with_access(Access::Public),
];

/// The page may load only its own files and connect only to this server, and cannot be framed.
const HEADERS: &[(&str, &str)] = &[
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-cache"),
];

/// The name, media type and contents of each file.
type EmbeddedFiles = &'static [(&'static str, &'static str, &'static [u8])];

#[cfg(console)]
const FILES: EmbeddedFiles = {
    macro_rules! embed_file {
        ($name:literal, $type:literal) => {
            ($name, $type, include_bytes!(concat!(env!("OUT_DIR"), "/web/console/dist/", $name)))
        };
    }
    &[
        embed_file!("index.html", "text/html; charset=utf-8"),
        embed_file!("main.css", "text/css; charset=utf-8"),
        embed_file!("main.js", "text/javascript; charset=utf-8"),
        embed_file!("layout.worker.js", "text/javascript; charset=utf-8"),
        embed_file!("icon.svg", "image/svg+xml"),
    ]
};

#[cfg(not(console))]
const FILES: EmbeddedFiles = &[(
    "index.html",
    "text/plain; charset=utf-8",
    b"Oncilla is running, but was built without its web console.\n\n\
      To get it, install Node.js 26 or later with npm, run `cargo clean --release -p oncilla-server`, \
      and build again.\n",
)];

fn serve_file(name: &str) -> HandlerResult {
    let &(_, content_type, content) =
        FILES.iter().find(|file| file.0 == name).ok_or_else(|| ApiError::not_found(name))?;
    Ok(ApiResponse::new(content_type, content.to_vec()).with_headers(HEADERS))
}
