//! Serves the files of `gateway/console` from the binary. They hold no data, so they need no token.

use axum::{
    Router,
    extract::Path,
    http::header,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use checkgate_sync::Code;

use crate::{app::App, problem::Reply};

/// The page shows text that anyone may have stored, and holds a token. It can load only its own files, talk only to
/// this gateway, and turn no string into markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! embed {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../console/", $path)))),*]
    };
}

const PAGE: &str = include_str!("../console/index.html");
const FILES: &[(&str, &str)] = embed![
    "app.js",
    "checkpoint/changes.js",
    "checkpoint/conversation.js",
    "checkpoint/diff.js",
    "checkpoint/inspector.js",
    "checkpoint/json-tree.js",
    "checkpoint/message.js",
    "checkpoint/state.js",
    "checkpoint/writes.js",
    "history/layout.js",
    "history/list.js",
    "history/outline.js",
    "history/row.js",
    "history/steps.js",
    "icon.svg",
    "lib/api.js",
    "lib/dom.js",
    "lib/format.js",
    "lib/json.js",
    "lib/refresh.js",
    "lib/route.js",
    "lib/stream.js",
    "lib/watched.js",
    "lib/widgets.js",
    "operations/chart.js",
    "operations/dead-letters.js",
    "operations/monitor.js",
    "operations/page.js",
    "operations/stores.js",
    "policy/editor.js",
    "policy/module.js",
    "policy/page.js",
    "shell/header.js",
    "shell/namespaces.js",
    "shell/sign-in.js",
    "shell/theme.js",
    "styles/base.css",
    "styles/checkpoint.css",
    "styles/dashboard.css",
    "styles/history.css",
    "styles/shell.css",
    "styles/threads.css",
    "threads/list.js",
    "threads/page.js",
    "threads/search.js",
    "threads/thread.js",
];

pub fn routes() -> Router<App> {
    Router::new()
        .route("/console", get(async || respond("text/html; charset=utf-8", PAGE)))
        // The page's addresses are relative, and resolve only from `/console`.
        .route("/console/", get(async || Redirect::temporary("../console")))
        .route("/console/{*path}", get(file))
}

async fn file(Path(path): Path<String>) -> Reply<Response> {
    let found = FILES.iter().find(|(name, _)| *name == path);
    let (_, text) = found.ok_or_else(|| Code::NotFound.because("the console has no such file"))?;
    let content_type = match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(respond(content_type, text))
}

fn respond(content_type: &'static str, text: &'static str) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // After an upgrade, old and new modules must not mix.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}
