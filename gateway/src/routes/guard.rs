//! A namespace's state guard, which the engine enforces.

use axum::{Json, extract::State, http::StatusCode};
use checkgate_policies::limits::GUARD_BYTES;
use checkgate_sync::{Code, GuardRules};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    access::{InNamespace, needs},
    app::App,
    body::JsonBody,
    problem::Reply,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::default().routes(routes!(get_guard, put_guard, delete_guard))
}

/// Get the state guard
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/guard",
    tag = "policies",
    responses(
        (status = 200, description = "The guard.", body = GuardRules),
        (status = 404, description = "The namespace has no guard."),
    ),
)]
async fn get_guard(State(app): State<App>, access: InNamespace<needs::Admin>) -> Reply<Json<GuardRules>> {
    let rules = app.policies.guard_rules(&access.namespace).await?;
    Ok(Json(rules.ok_or_else(|| Code::NotFound.because("the namespace has no guard"))?))
}

/// Set the state guard
#[utoipa::path(
    put,
    path = "/v1/namespaces/{namespace}/guard",
    tag = "policies",
    request_body = GuardRules,
    responses(
        (status = 200, description = "It is active here, and within a second on every gateway.", body = GuardRules),
        (status = 422, description = "The schema does not compile. The old guard stays."),
    ),
)]
async fn put_guard(
    State(app): State<App>,
    access: InNamespace<needs::Admin>,
    JsonBody(rules, _held): JsonBody<GuardRules, GUARD_BYTES>,
) -> Reply<Json<GuardRules>> {
    app.policies.set_guard(&access.namespace, Some(rules.clone())).await?;
    Ok(Json(rules))
}

/// Remove the state guard
#[utoipa::path(
    delete,
    path = "/v1/namespaces/{namespace}/guard",
    tag = "policies",
    responses((status = 204, description = "The namespace has no guard now.")),
)]
async fn delete_guard(State(app): State<App>, access: InNamespace<needs::Admin>) -> Reply<StatusCode> {
    app.policies.set_guard(&access.namespace, None).await?;
    Ok(StatusCode::NO_CONTENT)
}
