//! A namespace's policy: its module, settings and versions.

use axum::{Json, extract::State};
use checkgate_policies::{Installed, Settings, Version, limits::MODULE_BYTES};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    access::{InNamespace, needs},
    app::App,
    body::{RawBody, decode_text, parse_json},
    limits::SMALL_BODY_BYTES,
    problem::Reply,
    query::Query,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::default()
        .routes(routes!(get_policy, put_policy, delete_policy))
        .routes(routes!(get_policy_settings, put_policy_settings))
        .routes(routes!(roll_back_policy))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Policy)]
pub struct PolicyView {
    /// The SHA-256 of the active module, in hex.
    pub digest: String,
    /// Whether that is the built-in default policy.
    pub default: bool,
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    pub settings: Settings,
    /// The uploaded modules that are kept, most recently installed first.
    pub versions: Vec<PolicyVersion>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PolicyVersion {
    pub digest: String,
    /// RFC 3339.
    pub installed_at: String,
    pub bytes: usize,
    pub active: bool,
}

fn view(Installed { digest, default, settings, versions }: Installed) -> Json<PolicyView> {
    let version = |version: Version| PolicyVersion {
        active: !default && version.digest == digest,
        digest: version.digest,
        installed_at: version.installed_at,
        bytes: version.bytes,
    };
    Json(PolicyView { versions: versions.into_iter().map(version).collect(), digest, default, settings })
}

/// Get the policy's digest, settings and versions
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/policy",
    tag = "policies",
    responses((status = 200, description = "The policy.", body = PolicyView)),
)]
async fn get_policy(State(app): State<App>, access: InNamespace<needs::Admin>) -> Reply<Json<PolicyView>> {
    Ok(view(app.policies.installed(&access.namespace).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Install {
    /// A JSON object to install in the same step. Without it the namespace keeps its settings.
    settings: Option<String>,
}

/// A WebAssembly module, in the binary or the text format.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
struct PolicyModule(#[expect(dead_code, reason = "it only describes the body")] Vec<u8>);

/// Compile, try and install a module
#[utoipa::path(
    put,
    path = "/v1/namespaces/{namespace}/policy",
    tag = "policies",
    params(Install),
    request_body(content = PolicyModule, content_type = "application/wasm"),
    responses(
        (status = 200, description = "It is active here, and within a second on every gateway.", body = PolicyView),
        (status = 422, description = "The module does not compile or fails its trial. The old one stays."),
    ),
)]
async fn put_policy(
    State(app): State<App>,
    access: InNamespace<needs::Admin>,
    Query(Install { settings }): Query<Install>,
    RawBody(module): RawBody<MODULE_BYTES>,
) -> Reply<Json<PolicyView>> {
    let settings = settings.as_deref().map(Settings::parse).transpose()?;
    Ok(view(app.policies.install(&access.namespace, &module, settings).await?))
}

/// Return to the default policy, with no settings
#[utoipa::path(
    delete,
    path = "/v1/namespaces/{namespace}/policy",
    tag = "policies",
    responses((status = 200, description = "The default policy. The versions are kept.", body = PolicyView)),
)]
async fn delete_policy(State(app): State<App>, access: InNamespace<needs::Admin>) -> Reply<Json<PolicyView>> {
    Ok(view(app.policies.reset(&access.namespace).await?))
}

/// Get the settings that the policy is handed
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/policy/settings",
    tag = "policies",
    responses((status = 200, description = "The settings.", body = std::collections::HashMap<String, serde_json::Value>)),
)]
async fn get_policy_settings(State(app): State<App>, access: InNamespace<needs::Admin>) -> Reply<Json<Settings>> {
    Ok(Json(app.policies.installed(&access.namespace).await?.settings))
}

/// Try settings on the active module, and replace the old ones
#[utoipa::path(
    put,
    path = "/v1/namespaces/{namespace}/policy/settings",
    tag = "policies",
    request_body = std::collections::HashMap<String, serde_json::Value>,
    responses(
        (status = 200, description = "The policy with its new settings.", body = PolicyView),
        (status = 422, description = "The module refuses them. The old ones stay."),
    ),
)]
async fn put_policy_settings(
    State(app): State<App>,
    access: InNamespace<needs::Admin>,
    RawBody(body): RawBody<SMALL_BODY_BYTES>,
) -> Reply<Json<PolicyView>> {
    let settings = Settings::parse(&decode_text(&body)?)?;
    Ok(view(app.policies.configure(&access.namespace, settings).await?))
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    /// A kept version's digest, or the start of it. Without it, the last change of module or settings is undone.
    pub digest: Option<String>,
}

/// Undo the last change, or return to a kept version
#[utoipa::path(
    post,
    path = "/v1/namespaces/{namespace}/policy/rollback",
    tag = "policies",
    request_body = Option<Rollback>,
    responses(
        (status = 200, description = "The earlier module, with the settings that it had.", body = PolicyView),
        (status = 404, description = "There is no such version, or no change to undo."),
        (status = 422, description = "The earlier module no longer passes its trial."),
    ),
)]
async fn roll_back_policy(
    State(app): State<App>,
    access: InNamespace<needs::Admin>,
    RawBody(body): RawBody<SMALL_BODY_BYTES>,
) -> Reply<Json<PolicyView>> {
    let rollback: Option<Rollback> = if body.trim_ascii().is_empty() { None } else { parse_json(&body)? };
    Ok(view(app.policies.roll_back(&access.namespace, rollback.unwrap_or_default().digest.as_deref()).await?))
}
