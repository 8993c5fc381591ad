//! Server-sent events. An `EventSource` gives up on any status but 200, so only a request that can never work gets one.

use std::{convert::Infallible, time::SystemTime};

use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, HeaderName, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use checkgate_sync::{Code, Error, Result, api::events::Follow};
use futures_util::{StreamExt, future, stream};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    access::{InNamespace, OnThread, needs},
    app::App,
    problem::Reply,
    query::Query,
    server::count_failure,
    streams::{Listener, NamespaceListener, ThreadListener, sse},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::default().routes(routes!(follow_thread)).routes(routes!(follow_namespace))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Resume {
    /// The `id` of the last event seen. The `Last-Event-ID` header wins over it.
    after: Option<String>,
}

impl Resume {
    fn cursor(self, headers: &HeaderMap) -> Option<String> {
        let header = headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
        [header, self.after].into_iter().flatten().find(|cursor| !cursor.is_empty())
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Graphs {
    /// The path of a subgraph, or `*` for all. By default the root graph.
    checkpoint_ns: Option<String>,
}

/// Follow a thread
///
/// Starts with a `snapshot` (a `Checkpoint`), or replays from the cursor. Then come `checkpoint`, `writes`,
/// `interrupt`, `warning`, `pruned` and `deleted`, each exactly once and in order. Where the history is gone, `reset`
/// and a new `snapshot` come. The data of each is the schema of its name, such as `CheckpointEvent`.
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/threads/{thread}/events",
    tag = "events",
    params(
        Graphs,
        Resume,
        ("token" = Option<String>, Query, nullable = false, description = "A scoped token, where no header can be sent."),
        ("Last-Event-ID" = Option<String>, Header, nullable = false),
    ),
    responses((status = 200, description = "The stream.", body = String, content_type = "text/event-stream")),
)]
async fn follow_thread(
    State(app): State<App>,
    access: OnThread<needs::Listen>,
    Query(graphs): Query<Graphs>,
    Query(resume): Query<Resume>,
    headers: HeaderMap,
) -> Reply<Response> {
    let follow = match graphs.checkpoint_ns.unwrap_or_default() {
        all if all == "*" => Follow::All,
        one => Follow::One(one),
    };
    let listener = ThreadListener::new(&app.streams, access.namespace, access.thread, follow, resume.cursor(&headers));
    respond(&app, "follow_thread", listener, access.grant.expires).await
}

/// Follow a namespace
///
/// Sends `changed` (a `ChangedEvent`) when a thread changes, and may merge changes. After a reconnect it names at least
/// every thread that changed meanwhile, or sends `reset` (a `ResetEvent`) if it cannot.
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/events",
    tag = "events",
    params(
        Resume,
        ("token" = Option<String>, Query, nullable = false, description = "A scoped token, where no header can be sent."),
        ("Last-Event-ID" = Option<String>, Header, nullable = false),
    ),
    responses((status = 200, description = "The stream.", body = String, content_type = "text/event-stream")),
)]
async fn follow_namespace(
    State(app): State<App>,
    access: InNamespace<needs::Listen>,
    Query(resume): Query<Resume>,
    headers: HeaderMap,
) -> Reply<Response> {
    let listener = NamespaceListener::new(&app.streams, access.namespace, resume.cursor(&headers));
    respond(&app, "follow_namespace", listener, access.grant.expires).await
}

async fn respond(
    app: &App,
    operation: &'static str,
    listener: Result<impl Listener>,
    expires: Option<SystemTime>,
) -> Reply<Response> {
    let outage = move |error: Error| {
        count_failure(operation, error.code);
        if error.code == Code::Internal {
            tracing::error!(detail = error.detail, "an event stream failed");
        }
        sse::come_back(&error)
    };
    // The first text is read before the status is sent, so that a bad cursor gets a 400.
    let opened = async {
        let mut listener = listener?;
        Ok::<_, Error>((listener.next().await?, listener))
    };
    let body = match opened.await {
        Ok((first, listener)) => {
            let rest = stream::unfold(Some(listener), move |listener| async move {
                let mut listener = listener?;
                Some(match listener.next().await {
                    Ok(text) => (text, Some(listener)),
                    Err(error) => (outage(error), None),
                })
            });
            let stopping = app.stopping.child_token();
            let ended = async move { stopping.run_until_cancelled(expiry(expires)).await };
            let texts = stream::iter([Bytes::from_static(sse::OPENING), first]).chain(rest.take_until(ended));
            Body::from_stream(texts.map(Ok::<_, Infallible>))
        }
        Err(error) if matches!(error.code, Code::InvalidRequest | Code::TooLarge) => return Err(error.into()),
        Err(error) => Body::from(outage(error)),
    };
    let headers = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-cache, no-store, no-transform"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    Ok((headers, body).into_response())
}

async fn expiry(expires: Option<SystemTime>) {
    match expires {
        Some(time) => tokio::time::sleep(time.duration_since(SystemTime::now()).unwrap_or_default()).await,
        None => future::pending().await,
    }
}
