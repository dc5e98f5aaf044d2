//! The route that streams a backup.

use oncilla_query::accounts::{GLOBAL, Role};
use oncilla_query::storage::send_backup;

use super::streaming::{BINARY_MEDIA_TYPE, BodyWriter, start_download};
use super::{GET, Route, create_route};
use crate::body_schema::BodySchema;
use crate::middleware::Access;
use crate::request::Request;
use crate::response::HandlerResult;

pub(super) const ROUTES: &[Route] = &[create_route(GET, "/oncilla/v1/backup", stream_backup)
    .with_access(Access::User)
    .with_summary("Stream a backup")
    .with_response_schema(BodySchema::File)];

fn stream_backup(request: &Request) -> HandlerResult {
    request.get_principal()?.require_role(Role::Admin, GLOBAL)?;
    start_download(request, |_| {
        let snapshot = request.database().snapshot();
        Ok((BINARY_MEDIA_TYPE, "backup".into(), move |writer: &mut BodyWriter| send_backup(&snapshot, writer)))
    })
}
