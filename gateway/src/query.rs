//! Query strings, refused as problems.

use axum::{extract::FromRequestParts, http::request::Parts};
use checkgate_sync::Code;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

use crate::problem::{Problem, Reply};

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        // The parser would replace bad bytes, and two different names would then mean one.
        if percent_decode_str(parts.uri.query().unwrap_or_default()).decode_utf8().is_err() {
            return Err(Code::InvalidRequest.because("the query string must be percent-encoded UTF-8").into());
        }
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(query) => Ok(Self(query.0)),
            Err(rejection) => Err(Code::InvalidRequest.because(rejection.body_text()).into()),
        }
    }
}
