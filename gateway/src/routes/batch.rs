//! The savers' route: many operations in, and frames of outcomes out as the operations finish.

use std::{cell::RefCell, collections::BTreeMap, convert::Infallible, mem, sync::LazyLock, time::Instant};

use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderValue, header::CONTENT_TYPE},
    response::Response,
};
use bytes::Bytes;
use checkgate_sync::{
    Code, Result,
    api::batch::{self, Answer, Operation, Outcome},
};
use futures_util::{FutureExt, StreamExt, future, stream, stream::FuturesUnordered};
use metrics::Histogram;
use tokio::sync::mpsc;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    access::SaverAccess,
    app::App,
    body,
    budget::{Budget, Lease},
    limits::{BATCH_RESPONSE_BYTES, STATE_BODY_BYTES},
    problem::Reply,
    server::count_failure,
};

/// A frame is sent once it is this large, even if more outcomes are ready.
const FULL_FRAME_BYTES: usize = 1 << 20;
/// The frame's length, and the header of a MessagePack `array 16`.
const FRAME_HEAD: [u8; 7] = [0, 0, 0, 0, 0xDC, 0, 0];
/// A write's outcome is smaller than this and is always sent: an `overloaded` would say that nothing was written.
const SMALL_OUTCOME_BYTES: usize = 256;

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
            while !running.is_empty() && sender.send(frames.next(&mut running).await).is_ok() {}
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

/// Builds the frames of one response, within its own limit and the gateway's bytes in flight.
struct Framer {
    budget: Budget,
    /// The bytes of the frames before this one.
    sent: usize,
    frame: Vec<u8>,
    outcomes: u16,
}

impl Framer {
    fn new(budget: Budget) -> Self {
        Self { budget, sent: 0, frame: Vec::new(), outcomes: 0 }
    }

    /// Waits for an operation to finish, and frames it with all that finish together with it.
    async fn next(&mut self, running: &mut FuturesUnordered<impl Future<Output = (usize, Result<Answer>)>>) -> Bytes {
        let mut lease = self.budget.lease();
        self.frame.reserve(256);
        self.frame.extend(FRAME_HEAD);
        let mut finished = running.next().await;
        if !running.is_empty() {
            // Operations of one commit or one round trip are woken one by one.
            tokio::task::yield_now().await;
        }
        while let Some((position, answer)) = finished {
            self.push(position, answer, &mut lease);
            let has_room = self.frame.len() < FULL_FRAME_BYTES;
            finished = has_room.then(|| tokio::task::unconstrained(running.next()).now_or_never()).flatten().flatten();
        }

        let mut frame = mem::take(&mut self.frame);
        let length = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        frame[5..7].copy_from_slice(&mem::take(&mut self.outcomes).to_be_bytes());
        self.sent += frame.len();
        lease.attach(frame.into())
    }

    fn push(&mut self, position: usize, answer: Result<Answer>, lease: &mut Lease) {
        let (start, succeeded) = (self.frame.len(), answer.is_ok());
        self.encode(position, answer);
        self.outcomes += 1;
        if !succeeded || self.frame.len() - start <= SMALL_OUTCOME_BYTES {
            return;
        }
        let admitted = if self.sent + start > BATCH_RESPONSE_BYTES {
            Err(Code::Overloaded.because("this batch's response is full; ask again in another"))
        } else {
            lease.cover(self.frame.len())
        };
        if let Err(error) = admitted {
            self.frame.truncate(start);
            self.frame.shrink_to_fit();
            self.encode(position, Err(error));
        }
    }

    fn encode(&mut self, position: usize, answer: Result<Answer>) {
        if let Err(error) = &answer {
            count_failure("run_batch", error.code);
            if error.code == Code::Internal {
                tracing::error!(detail = error.detail, "a batch operation failed");
            }
        }
        rmp_serde::encode::write_named(&mut self.frame, &Outcome::new(position, answer))
            .expect("outcomes encode into memory");
    }
}
