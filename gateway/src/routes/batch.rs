//! The savers' route: many operations in, and frames of outcomes out as the operations finish.

use std::{cell::RefCell, collections::BTreeMap, convert::Infallible, sync::LazyLock, time::Instant};

use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderValue, header::CONTENT_TYPE},
    response::Response,
};
use checkgate_sync::{
    Result,
    api::batch::{self, Operation},
};
use futures_util::{FutureExt, StreamExt, future, stream, stream::FuturesUnordered};
use metrics::Histogram;
use tokio::sync::mpsc;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::frames::Framer;
use crate::{access::SaverAccess, app::App, body, limits::STATE_BODY_BYTES, problem::Reply};

static OPERATIONS: LazyLock<Histogram> = LazyLock::new(|| metrics::histogram!("checkgate_batch_operations"));

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::default().routes(routes!(run_batch))
}

/// Frames, each a big-endian `u32` length and a MessagePack array of `Outcome`.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it exists for the OpenAPI document")]
struct BatchFrames(Vec<u8>);

/// Run many operations
///
/// What the savers use. Operations on one thread take effect in request order. Each has its own outcome, sent as soon
/// as it is known, so a slow or failed operation holds up no other.
#[utoipa::path(
    post,
    path = "/v1/namespaces/{namespace}/batch",
    tag = "savers",
    request_body(content = Vec<Operation>, content_type = "application/msgpack"),
    responses(
        (status = 200, description = "One outcome for each operation.", body = BatchFrames, content_type = "application/msgpack"),
    ),
)]
async fn run_batch(State(app): State<App>, access: SaverAccess, request: Request) -> Reply<Response> {
    let (bytes, request_lease) = body::read(request, &app, STATE_BODY_BYTES).await?;
    let operations = body::parse_aside_if_large(&bytes, batch::decode)?;
    drop(bytes);
    OPERATIONS.record(operations.len() as f64);

    let started = Instant::now();
    let queue = |(position, operation): (usize, Result<Operation>)| {
        let name = operation.as_ref().ok().map(Operation::name);
        let answer = match operation.and_then(|operation| access.allow(&operation).map(|()| operation)) {
            Ok(operation) => app.engine.execute(&access.namespace, operation).left_future(),
            Err(error) => future::err(error).right_future(),
        };
        answer.map(move |answer| {
            if let Some(name) = name {
                record_time(name, started);
            }
            (position, answer)
        })
    };
    let mut running: FuturesUnordered<_> = operations.into_iter().enumerate().map(queue).collect();
    let mut frames = Framer::new(app.budget.clone());

    let first = frames.next(&mut running).await;
    let body = if running.is_empty() {
        Body::from(first)
    } else {
        // Answers are taken as they come, however slowly the client reads, so that all of them are counted.
        // The queue holds at most one frame for each operation.
        let (sender, mut receiver) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let _request_lease = request_lease;
            while !running.is_empty() {
                // If the client has left, its operations are still queued and still count.
                _ = sender.send(frames.next(&mut running).await);
            }
        });
        let rest = stream::poll_fn(move |context| receiver.poll_recv(context));
        Body::from_stream(stream::iter([first]).chain(rest).map(Ok::<_, Infallible>))
    };
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/msgpack"));
    Ok(response)
}

fn record_time(operation: &'static str, started: Instant) {
    thread_local! {
        /// Finding a series in the recorder costs more than recording in it.
        static SERIES: RefCell<BTreeMap<&'static str, Histogram>> = RefCell::default();
    }
    let register = || metrics::histogram!("checkgate_operation_seconds", "operation" => operation);
    SERIES.with_borrow_mut(|series| series.entry(operation).or_insert_with(register).record(started.elapsed()));
}
