//! Errors as RFC 9457 problems. This is the one place that gives a [`Code`] its HTTP status.

use axum::{
    Extension, Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use checkgate_sync::{Code, Error};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const MEDIA_TYPE: &str = "application/problem+json";

pub type Reply<T> = Result<T, Problem>;

#[derive(Debug)]
pub struct Problem(pub Error);

/// An RFC 9457 problem.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemBody {
    /// Always `about:blank`; `code` tells problems apart.
    pub r#type: String,
    pub title: String,
    pub status: u16,
    pub code: Code,
    /// What went wrong and what to do about it.
    pub detail: String,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

fn status_of(code: Code) -> StatusCode {
    match code {
        Code::InvalidRequest => StatusCode::BAD_REQUEST,
        Code::Unauthorized => StatusCode::UNAUTHORIZED,
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Code::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
        Code::ThreadDeleted
        | Code::ThreadExists
        | Code::ThreadIncomplete
        | Code::CheckpointExists
        | Code::ParentMissing
        | Code::WholeStateNeeded
        | Code::ChannelNotWritable
        | Code::TranscriptConflict
        | Code::GuardConflict => StatusCode::CONFLICT,
        Code::PreconditionFailed => StatusCode::PRECONDITION_FAILED,
        Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::IdempotencyMismatch
        | Code::TranscriptInvalid
        | Code::GuardViolation
        | Code::PolicyRejected
        | Code::InvalidPolicy => StatusCode::UNPROCESSABLE_ENTITY,
        Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        Code::Unavailable | Code::BacklogFull | Code::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// Parsers quote the input that they refuse, which can run to megabytes.
pub fn abridged(mut error: Error) -> Error {
    const DETAIL_BYTES: usize = 8 * 1024;
    if error.detail.len() > DETAIL_BYTES {
        error.detail = format!("{}…", &error.detail[..error.detail.floor_char_boundary(DETAIL_BYTES)]);
    }
    error
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let error = abridged(self.0);
        let (code, status) = (error.code, status_of(error.code));
        let body = ProblemBody {
            r#type: "about:blank".to_owned(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            code,
            detail: error.detail.clone(),
        };
        // The extension is for the request log.
        let mut response = (status, Extension(error), Json(body)).into_response();
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
        if code.is_retryable() {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        if code == Code::Unauthorized {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// The code as it is spelt on the wire.
pub fn name_of(code: Code) -> String {
    serde_json::to_string(&code).expect("a code is a string").trim_matches('"').to_owned()
}
