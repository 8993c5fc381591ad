//! The one layer around every route: the checks that all share, request ids, metrics and the request log.

use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc, time::Instant};

use axum::{
    body::{Body, HttpBody},
    extract::{MatchedPath, Request, State},
    http::{HeaderName, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use checkgate_sync::{Code, Error};
use futures_util::FutureExt;
use http_body_util::BodyExt;
use metrics::Histogram;
use utoipa::openapi::OpenApi;

use super::inputs::Inputs;
use crate::{
    app::App,
    body::Progress,
    limits::UNCOUNTED_BYTES,
    openapi::operations,
    problem::{Problem, Reply, name_of},
};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub struct Observer {
    app: App,
    /// By route. Labels come only from the OpenAPI document, so requests cannot add any.
    operations: HashMap<String, Vec<Operation>>,
}

struct Operation {
    method: Method,
    name: String,
    seconds: Histogram,
    inputs: Option<Inputs>,
}

impl Observer {
    pub fn new(app: App, document: &mut OpenApi) -> Arc<Self> {
        let mut by_route = HashMap::<_, Vec<_>>::new();
        for (route, method, operation) in operations(document) {
            let name = operation.operation_id.clone().unwrap_or_default();
            let seconds = metrics::histogram!("checkgate_request_seconds", "operation" => name.clone());
            let inputs = Inputs::of(route, operation);
            by_route.entry(route.to_owned()).or_default().push(Operation { method, name, seconds, inputs });
        }
        Arc::new(Self { app, operations: by_route })
    }

    fn operation(&self, request: &Request) -> Option<&Operation> {
        let route = request.extensions().get::<MatchedPath>()?.as_str();
        let method = if request.method() == Method::HEAD { &Method::GET } else { request.method() };
        self.operations.get(route)?.iter().find(|operation| operation.method == method)
    }

    async fn answer(&self, operation: Option<&Operation>, request: Request, next: Next) -> Reply<Response> {
        if self.app.secrets.is_none() {
            self.app.origins.refuse_foreign(request.headers())?;
        }
        if let Some(inputs) = operation.and_then(|operation| operation.inputs.as_ref()) {
            inputs.refuse_others(&request)?;
        }
        let reads = request.method() == Method::GET;
        let response = if request.body().size_hint().exact().is_some_and(|size| size <= UNCOUNTED_BYTES as u64) {
            AssertUnwindSafe(next.run(request)).catch_unwind().await.ok()
        } else {
            // A write stays queued if its client leaves, so the handler that counts its bytes has to stay too.
            tokio::spawn(next.run(request)).await.ok()
        };
        let response =
            response.ok_or_else(|| Code::Internal.because("the gateway has a bug; its log has the cause"))?;
        if !reads || response.body().size_hint().exact().is_none_or(|size| size <= UNCOUNTED_BYTES as u64) {
            return Ok(response);
        }
        // A large answer stays in memory for as long as its client takes to read it.
        let (head, body) = response.into_parts();
        let bytes = body.collect().await.map_err(|error| Code::Internal.because(error.to_string()))?.to_bytes();
        Ok(Response::from_parts(head, Body::from(self.app.budget.hold(bytes)?)))
    }
}

pub async fn observe(State(observer): State<Arc<Observer>>, mut request: Request, next: Next) -> Response {
    let started = Instant::now();
    let operation = observer.operation(&request);
    let (method, uri, id) = (request.method().clone(), request.uri().clone(), request_id(&request));
    let body = Progress::track(&mut request);
    let mut response = observer.answer(operation, request, next).await.unwrap_or_else(Problem::into_response);
    if body.is_some_and(|body| !body.is_complete()) {
        // hyper would close the connection without saying so, and the client's next request on it would fail.
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    let elapsed = started.elapsed();
    if let Some(operation) = operation {
        operation.seconds.record(elapsed);
        if operation.method == Method::GET {
            // A cache on the way would answer with an older state, or with an old "not found".
            response.headers_mut().entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        }
    }

    let status = response.status();
    let error = response.extensions().get::<Error>();
    if let Some(error) = error {
        count_failure(operation.map_or("other", |operation| &operation.name), error.code);
    }
    macro_rules! log {
        ($level:ident, $message:literal) => {
            // Never the query string: it may hold a token.
            tracing::$level!(
                request_id = id.to_str().ok(),
                method = method.as_str(),
                path = uri.path(),
                status = status.as_u16(),
                micros = elapsed.as_micros() as u64,
                code = error.map(|error| name_of(error.code)),
                detail = error.map(|error| error.detail.as_str()),
                $message
            )
        };
    }
    match status {
        StatusCode::INTERNAL_SERVER_ERROR => log!(error, "request failed"),
        StatusCode::SERVICE_UNAVAILABLE => log!(warn, "request failed"),
        _ if error.is_some() && status != StatusCode::NOT_FOUND => log!(info, "request refused"),
        _ => log!(debug, "request answered"),
    }
    response.headers_mut().insert(REQUEST_ID, id);
    response
}

pub fn count_failure(operation: &str, code: Code) {
    metrics::counter!("checkgate_failures_total", "operation" => operation.to_owned(), "code" => name_of(code))
        .increment(1);
}

/// The caller's or a proxy's, if it is fit for a log.
fn request_id(request: &Request) -> HeaderValue {
    let fit = |id: &&HeaderValue| (1..=128).contains(&id.len()) && id.as_bytes().iter().all(u8::is_ascii_graphic);
    request.headers().get(REQUEST_ID).filter(fit).cloned().unwrap_or_else(|| fastrand::u64(1 << 60..).into())
}
