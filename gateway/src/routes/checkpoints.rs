//! A thread's checkpoints and pending writes, as JSON.

use axum::{
    Json,
    extract::{Path, State},
    http::{StatusCode, header::ETAG},
    response::{AppendHeaders, IntoResponse, Response},
};
use checkgate_sync::{
    Code, Result,
    api::{
        batch::{Answer, Blob, Get, List, Operation, PutWrites, Written},
        readable::{self, CheckpointView, CheckpointViews, NewCheckpoint, Saved},
    },
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::preconditions::{Preconditions, entity_tag};
use crate::{
    access::{OnThread, needs},
    app::App,
    body::JsonBody,
    limits::STATE_BODY_BYTES,
    problem::Reply,
    query::Query,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::default()
        .routes(routes!(post_checkpoint, list_checkpoints))
        .routes(routes!(get_latest_checkpoint))
        .routes(routes!(get_checkpoint))
        .routes(routes!(post_writes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Graph {
    /// The path of a subgraph. By default the root graph.
    #[serde(default)]
    #[param(required = false)]
    checkpoint_ns: String,
}

impl Graph {
    fn one(self) -> Result<String> {
        if self.checkpoint_ns == "*" {
            return Err(Code::InvalidRequest.because("checkpoint_ns=* is only for lists and event streams"));
        }
        Ok(self.checkpoint_ns)
    }
}

#[derive(Deserialize)]
struct InPath {
    id: String,
}

fn refuse_reserved(id: &str) -> Result<()> {
    let meaning = match id {
        "latest" => "names a route",
        "*" => "matches any checkpoint in If-Match",
        _ => return Ok(()),
    };
    Err(Code::InvalidRequest.because(format!("{id:?} {meaning}, and cannot be a checkpoint's id")))
}

/// Save a checkpoint
///
/// An atomic partial update: channels that the body does not name carry over from the parent.
#[utoipa::path(
    post,
    path = "/v1/namespaces/{namespace}/threads/{thread}/checkpoints",
    tag = "checkpoints",
    params(
        Graph,
        ("If-Match" = Option<String>, Header, nullable = false, description = "Save only if this `ETag` is still the latest's."),
        ("Idempotency-Key" = Option<String>, Header, nullable = false, description = "A repeat with this key gets the first answer."),
    ),
    request_body = NewCheckpoint,
    responses(
        (status = 201, description = "Saved.", body = Saved, headers(("ETag" = String))),
        (status = 409, description = "The id, parent or a channel conflicts with what is stored."),
        (status = 412, description = "`If-Match` no longer names the latest checkpoint."),
        (status = 422, description = "The guard or policy refused it, or the key was used for another request."),
    ),
)]
async fn post_checkpoint(
    State(app): State<App>,
    access: OnThread<needs::Write>,
    Query(graph): Query<Graph>,
    Preconditions(conditions): Preconditions,
    JsonBody(checkpoint, _held): JsonBody<NewCheckpoint, STATE_BODY_BYTES>,
) -> Reply<Response> {
    checkpoint.id.as_deref().map(refuse_reserved).transpose()?;
    let saved = app.engine.post(&access.namespace, &access.thread, graph.one()?, checkpoint, conditions).await?;
    Ok((StatusCode::CREATED, [(ETAG, entity_tag(&saved.id))], Json(saved)).into_response())
}

async fn view(app: &App, access: OnThread<needs::Read>, graph: Graph, id: Option<String>) -> Reply<Response> {
    let missing =
        if id.is_some() { "the thread has no checkpoint with this id" } else { "the thread has no checkpoint" };
    let view = app.engine.view(&access.namespace, Get { thread: access.thread, ns: graph.one()?, id }).await?;
    let view = view.ok_or_else(|| Code::NotFound.because(format!("{missing} in this checkpoint_ns")))?;
    Ok((AppendHeaders(view.id.as_deref().map(|id| (ETAG, entity_tag(id)))), Json(view)).into_response())
}

/// Get the latest checkpoint
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/threads/{thread}/checkpoints/latest",
    tag = "checkpoints",
    params(Graph),
    responses(
        (status = 200, description = "The thread's current state.", body = CheckpointView, headers(("ETag" = String))),
        (status = 404, description = "The thread is known to have no checkpoint."),
    ),
)]
async fn get_latest_checkpoint(
    State(app): State<App>,
    access: OnThread<needs::Read>,
    Query(graph): Query<Graph>,
) -> Reply<Response> {
    view(&app, access, graph, None).await
}

/// Get a checkpoint by id
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/threads/{thread}/checkpoints/{id}",
    tag = "checkpoints",
    params(("id" = String, Path, min_length = 1), Graph),
    responses(
        (status = 200, description = "The state at that checkpoint.", body = CheckpointView, headers(("ETag" = String))),
        (status = 404, description = "The checkpoint is known not to exist."),
    ),
)]
async fn get_checkpoint(
    State(app): State<App>,
    access: OnThread<needs::Read>,
    Path(InPath { id }): Path<InPath>,
    Query(graph): Query<Graph>,
) -> Reply<Response> {
    view(&app, access, graph, Some(id)).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct History {
    /// The path of a subgraph, or `*` for all. By default the root graph.
    checkpoint_ns: Option<String>,
    /// The most that the page may hold; 100 by default. It may hold fewer and still have a `next`.
    #[param(maximum = 1000)]
    limit: Option<usize>,
    /// The `next` of the previous page.
    cursor: Option<String>,
    /// Only checkpoints with a smaller id.
    before: Option<String>,
    /// A JSON object that the metadata must contain.
    filter: Option<String>,
    /// `false` leaves the values out, for an outline of the history.
    values: Option<bool>,
}

/// List a thread's checkpoints, newest first
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/threads/{thread}/checkpoints",
    tag = "checkpoints",
    params(History),
    responses((status = 200, description = "One page.", body = CheckpointViews)),
)]
async fn list_checkpoints(
    State(app): State<App>,
    access: OnThread<needs::Read>,
    Query(history): Query<History>,
) -> Reply<Json<CheckpointViews>> {
    let list = List {
        thread: Some(access.thread),
        ns: Some(history.checkpoint_ns.unwrap_or_default()).filter(|ns| ns != "*"),
        id: None,
        before: history.before,
        filter: history.filter.map(Blob::plain),
        limit: history.limit,
        cursor: history.cursor,
        visit: false,
    };
    Ok(Json(app.engine.views(&access.namespace, list, history.values.unwrap_or(true)).await?))
}

/// What one task wrote before the next checkpoint.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewWrites {
    task_id: String,
    #[serde(default)]
    task_path: String,
    writes: Vec<NewWrite>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewWrite {
    channel: String,
    #[schema(value_type = serde_json::Value)]
    value: readable::Json,
}

/// Save a task's pending writes
///
/// The checkpoint need not be stored yet. Repeating the request is safe.
#[utoipa::path(
    post,
    path = "/v1/namespaces/{namespace}/threads/{thread}/checkpoints/{id}/writes",
    tag = "checkpoints",
    params(("id" = String, Path, min_length = 1), Graph),
    request_body = NewWrites,
    responses(
        (status = 201, description = "Saved.", body = Written),
        (status = 422, description = "The policy refused it."),
    ),
)]
async fn post_writes(
    State(app): State<App>,
    access: OnThread<needs::Write>,
    Path(InPath { id }): Path<InPath>,
    Query(graph): Query<Graph>,
    JsonBody(body, _held): JsonBody<NewWrites, STATE_BODY_BYTES>,
) -> Reply<(StatusCode, Json<Answer>)> {
    refuse_reserved(&id)?;
    let plain = |write: NewWrite| (write.channel, Blob::plain(Box::<str>::from(write.value).into_string()));
    let writes = PutWrites {
        thread: access.thread,
        ns: graph.one()?,
        id,
        task: body.task_id,
        path: body.task_path,
        writes: body.writes.into_iter().map(plain).collect(),
        indexes: None,
    };
    Ok((StatusCode::CREATED, Json(app.engine.execute(&access.namespace, Operation::PutWrites(writes)).await?)))
}
