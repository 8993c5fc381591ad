//! The HTTP API. A handler extracts, calls the engine once, and encodes.

mod batch;
mod checkpoints;
mod events;
mod frames;
mod guard;
pub mod policy;
mod preconditions;
mod system;
mod threads;

use axum::{Router, http::Uri, middleware};
use checkgate_sync::Code;
pub use system::GatewayStatus;
use utoipa_axum::router::OpenApiRouter;
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::{
    app::App,
    openapi,
    problem::Problem,
    server::{Observer, observe},
};

/// The routes that the OpenAPI document describes.
pub fn api() -> OpenApiRouter<App> {
    OpenApiRouter::default()
        .merge(checkpoints::routes())
        .merge(threads::routes())
        .merge(events::routes())
        .merge(batch::routes())
        .merge(policy::routes())
        .merge(guard::routes())
        .merge(system::routes())
}

pub fn router(app: App) -> Router {
    let mut document = openapi::document();
    let observer = Observer::new(app.clone(), &mut document);
    // Relative, so that it works under a proxy's prefix. Swagger UI would call an online validator.
    let docs = Config::new(["../openapi.json"]).validator_url("none");
    let router = Router::from(api())
        .merge(crate::console::routes())
        .merge(SwaggerUi::new("/docs").url("/openapi.json", document).config(docs))
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(observer, observe));
    match app.origins.cors() {
        Some(cors) => router.layer(cors),
        None => router,
    }
    .with_state(app)
}

async fn no_route(uri: Uri) -> Problem {
    // What an unset variable leaves of a URL.
    Problem(match uri.path() {
        path if path.contains("/threads//") || path.ends_with("/threads/") => {
            Code::InvalidRequest.because("thread_id must not be empty")
        }
        path if path.starts_with("/v1/namespaces//") => Code::InvalidRequest.because("the namespace must not be empty"),
        _ => Code::NotFound.because("no such route; /docs lists them, and a '/' inside an id is written %2F"),
    })
}

async fn wrong_method() -> Problem {
    Problem(Code::MethodNotAllowed.because("this route takes only the methods in the Allow header"))
}
