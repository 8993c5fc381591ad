//! The gateway as a whole: namespaces, status, health and metrics.

use axum::{Json, extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use checkgate_sync::{
    Code,
    api::{readable::NamespacePage, status::Status},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    access::{Caller, Everywhere, Rights, needs},
    app::App,
    health::check_stores,
    problem::Reply,
    query::Query,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::default()
        .routes(routes!(list_namespaces))
        .routes(routes!(get_status))
        .routes(routes!(get_health))
        .routes(routes!(get_readiness))
        .routes(routes!(get_metrics))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// The `next` of the previous page.
    cursor: Option<String>,
}

/// List namespaces
///
/// A token for one namespace is shown only that one.
#[utoipa::path(
    get,
    path = "/v1/namespaces",
    tag = "gateway",
    params(Paging),
    responses((status = 200, description = "One page.", body = NamespacePage)),
)]
async fn list_namespaces(
    State(app): State<App>,
    Caller(grant): Caller,
    Query(paging): Query<Paging>,
) -> Reply<Json<NamespacePage>> {
    if let Some(own) = grant.namespace {
        return Ok(Json(NamespacePage { items: vec![own], next: None }));
    }
    grant.allow(Rights::Read, None, None)?;
    Ok(Json(app.engine.namespaces(paging.cursor).await?))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct GatewayStatus {
    #[serde(flatten)]
    pub engine: Status,
    /// Open event streams.
    pub streams: usize,
    pub version: String,
}

/// Get this gateway's view of the stores
#[utoipa::path(
    get,
    path = "/v1/status",
    tag = "gateway",
    responses((status = 200, description = "The status.", body = GatewayStatus)),
)]
async fn get_status(State(app): State<App>, _: Everywhere<needs::Read>) -> Json<GatewayStatus> {
    let version = env!("CARGO_PKG_VERSION").to_owned();
    Json(GatewayStatus { engine: app.engine.status(), streams: app.streams.open(), version })
}

/// Check that the process answers
#[utoipa::path(
    get,
    path = "/healthz",
    tag = "gateway",
    security(()),
    responses((status = 200, description = "It does.", body = String)),
)]
async fn get_health() -> &'static str {
    "ok\n"
}

/// Check that this gateway can serve
///
/// It can while the store that answers in its mode is up. A switch of mode that is not blocked counts as serving.
#[utoipa::path(
    get,
    path = "/readyz",
    tag = "gateway",
    security(()),
    responses(
        (status = 200, description = "It can.", body = String),
        (status = 503, description = "It cannot; `checkgate status` says more."),
    ),
)]
async fn get_readiness(State(app): State<App>) -> Reply<&'static str> {
    if app.stopping.is_cancelled() {
        return Err(Code::Unavailable.because("the gateway is stopping").into());
    }
    check_stores(&app.engine)?;
    Ok("ready\n")
}

/// Get Prometheus metrics
#[utoipa::path(
    get,
    path = "/metrics",
    tag = "gateway",
    responses((status = 200, description = "The text exposition format.", body = String)),
)]
async fn get_metrics(State(app): State<App>, _: Everywhere<needs::Read>) -> impl IntoResponse {
    // Asking for the status brings the engine's gauges up to date.
    app.engine.status();
    metrics::gauge!("checkgate_streams").set(app.streams.open() as f64);
    metrics::gauge!("checkgate_in_flight_bytes").set(app.budget.used() as f64);
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], app.metrics.render())
}
