//! Refuses a query parameter or a condition that its route would ignore.
//!
//! Ignored, `DELETE …?checkpoint_ns=child` would erase the whole thread, and `latest?checkpoint_id=…` give the wrong state.

use axum::{extract::Request, http::header};
use checkgate_sync::{Code, Result};
use percent_encoding::percent_decode_str;
use utoipa::openapi::{
    RefOr,
    path::{Operation, ParameterIn},
};

/// What the OpenAPI document says that an operation takes.
pub struct Inputs {
    query: Vec<String>,
    headers: Vec<String>,
}

impl Inputs {
    /// `None` for probes, scrapes and streams, to whose URLs tools add parameters of their own.
    pub fn of(route: &str, operation: &Operation) -> Option<Self> {
        let names = |place: ParameterIn| {
            let parameters = operation.parameters.iter().flatten().filter_map(|parameter| match parameter {
                RefOr::T(parameter) if parameter.parameter_in == place => Some(parameter.name.to_ascii_lowercase()),
                _ => None,
            });
            parameters.collect()
        };
        (route.starts_with("/v1/") && !route.ends_with("/events"))
            .then(|| Self { query: names(ParameterIn::Query), headers: names(ParameterIn::Header) })
    }

    pub fn refuse_others(&self, request: &Request) -> Result<()> {
        for pair in request.uri().query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty()) {
            let name = percent_decode_str(pair.split_once('=').map_or(pair, |(name, _)| name)).decode_utf8_lossy();
            // `_` defeats caches, and a misplaced token gets the 401 that says where it goes.
            if name == "_" || name == "token" || self.query.iter().any(|known| *known == name) {
                continue;
            }
            // The name is not quoted back: with a `=` lost it may be a token, and the detail is logged.
            return Err(Code::InvalidRequest.because(match self.query.as_slice() {
                [] => "this route takes no query parameters".to_owned(),
                known => format!("unknown query parameter; this route takes {}", known.join(", ")),
            }));
        }
        if request.method().is_safe() {
            return Ok(());
        }
        for condition in [header::IF_MATCH, header::IF_NONE_MATCH, header::IF_UNMODIFIED_SINCE] {
            if request.headers().contains_key(&condition) && !self.headers.iter().any(|known| condition == **known) {
                let detail = format!("this route cannot check the header {condition}, so nothing was done");
                return Err(Code::InvalidRequest.because(detail));
            }
        }
        Ok(())
    }
}
