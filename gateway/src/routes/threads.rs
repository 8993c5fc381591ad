//! Whole threads: search, summary, delete, copy, prune and sync.

use std::time::UNIX_EPOCH;

use axum::{Json, extract::State, http::StatusCode};
use checkgate_sync::{
    Code, Result, ThreadId,
    api::{
        batch::{Answer, CopyThread, Delete, Operation, Prune, Pruned},
        readable::{ThreadOrder, ThreadPage, ThreadSearch, ThreadStatus, ThreadView},
        status::DeadLetter,
    },
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    access::{InNamespace, OnThread, Rights, needs},
    app::App,
    body::JsonBody,
    problem::Reply,
    query::Query,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::default()
        .routes(routes!(search_threads))
        .routes(routes!(get_thread, delete_thread))
        .routes(routes!(copy_thread))
        .routes(routes!(prune_thread))
        .routes(routes!(sync_thread))
        .routes(routes!(list_dead_letters))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// Newest first: `changed` by default, or `created`, in which no thread moves between two pages.
    #[param(inline)]
    order: Option<ThreadOrder>,
    #[param(inline)]
    status: Option<ThreadStatus>,
    /// A JSON object that the latest root checkpoint's metadata must contain.
    metadata: Option<String>,
    /// Only threads changed at or after this time: RFC 3339 in UTC, or milliseconds since 1970.
    changed_since: Option<String>,
    /// The most that the page may hold; 100 by default. It may hold fewer and still have a `next`.
    #[param(maximum = 1000)]
    limit: Option<usize>,
    /// The `next` of the previous page.
    cursor: Option<String>,
}

fn milliseconds(time: &str) -> Result<u64> {
    // An unescaped '+' reaches us as a space.
    let written =
        || humantime::parse_rfc3339_weak(time.trim_end_matches(" 00:00")).ok()?.duration_since(UNIX_EPOCH).ok();
    time.parse().ok().or_else(|| written().map(|since| since.as_millis() as u64)).ok_or_else(|| {
        Code::InvalidRequest
            .because("changed_since is a UTC time like 2027-01-04T09:30:00Z, or milliseconds since 1970")
    })
}

/// Search threads
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/threads",
    tag = "threads",
    params(Search),
    responses((status = 200, description = "One page.", body = ThreadPage)),
)]
async fn search_threads(
    State(app): State<App>,
    access: InNamespace<needs::Read>,
    Query(Search { order, status, metadata, changed_since, limit, cursor }): Query<Search>,
) -> Reply<Json<ThreadPage>> {
    let changed_since = changed_since.as_deref().map(milliseconds).transpose()?;
    let search = ThreadSearch { order: order.unwrap_or_default(), status, metadata, changed_since, limit, cursor };
    Ok(Json(app.engine.threads(&access.namespace, search).await?))
}

/// Get a thread's summary and sync state
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/threads/{thread}",
    tag = "threads",
    responses(
        (status = 200, description = "The summary.", body = ThreadView),
        (status = 404, description = "The thread is known not to exist."),
    ),
)]
async fn get_thread(State(app): State<App>, access: OnThread<needs::Read>) -> Reply<Json<ThreadView>> {
    let thread = app.engine.thread(&access.namespace, &access.thread).await?;
    Ok(Json(thread.ok_or_else(|| Code::NotFound.because("the namespace has no such thread"))?))
}

/// Erase a thread from both tiers
#[utoipa::path(
    delete,
    path = "/v1/namespaces/{namespace}/threads/{thread}",
    tag = "threads",
    responses((status = 204, description = "The thread is gone, or never existed.")),
)]
async fn delete_thread(State(app): State<App>, access: OnThread<needs::Write>) -> Reply<StatusCode> {
    app.engine.execute(&access.namespace, Operation::Delete(Delete { thread: access.thread })).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CopyRequest {
    /// A thread of the same namespace that has no checkpoints.
    target: ThreadId,
}

/// Copy a thread with its whole history
#[utoipa::path(
    post,
    path = "/v1/namespaces/{namespace}/threads/{thread}/copy",
    tag = "threads",
    request_body = CopyRequest,
    responses(
        (status = 204, description = "Copied. A thread that does not exist copies nothing."),
        (status = 409, description = "The target already has checkpoints."),
    ),
)]
async fn copy_thread(
    State(app): State<App>,
    access: OnThread<needs::Write>,
    JsonBody(CopyRequest { target }, _held): JsonBody<CopyRequest>,
) -> Reply<StatusCode> {
    access.grant.allow(Rights::Write, Some(&access.namespace), Some(&target))?;
    app.engine.execute(&access.namespace, Operation::Copy(CopyThread { thread: access.thread, target })).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PruneRequest {
    /// How many checkpoints of each `checkpoint_ns` stay, besides those that they are rebuilt from.
    #[schema(minimum = 1)]
    keep_last: usize,
}

/// Remove a thread's older checkpoints
#[utoipa::path(
    post,
    path = "/v1/namespaces/{namespace}/threads/{thread}/prune",
    tag = "threads",
    request_body = PruneRequest,
    responses((status = 200, description = "Pruned.", body = Pruned)),
)]
async fn prune_thread(
    State(app): State<App>,
    access: OnThread<needs::Write>,
    JsonBody(PruneRequest { keep_last }, _held): JsonBody<PruneRequest>,
) -> Reply<Json<Answer>> {
    let prune = Prune { thread: access.thread, keep: keep_last };
    Ok(Json(app.engine.execute(&access.namespace, Operation::Prune(prune)).await?))
}

/// Sync a thread now, and wait
///
/// This also retries a dead letter.
#[utoipa::path(
    post,
    path = "/v1/namespaces/{namespace}/threads/{thread}/sync",
    tag = "threads",
    responses((status = 204, description = "SQL has all of the thread.")),
)]
async fn sync_thread(State(app): State<App>, access: OnThread<needs::Write>) -> Reply<StatusCode> {
    app.engine.sync(&access.namespace, &access.thread).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
struct DeadLetters {
    /// At most 1,000.
    items: Vec<DeadLetter>,
}

/// List the threads that could not be synced
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/dead-letters",
    tag = "threads",
    responses((status = 200, description = "They stay readable, and are retried.", body = DeadLetters)),
)]
async fn list_dead_letters(State(app): State<App>, access: InNamespace<needs::Read>) -> Reply<Json<DeadLetters>> {
    Ok(Json(DeadLetters { items: app.engine.dead_letters(&access.namespace).await? }))
}
