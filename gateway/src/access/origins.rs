//! Which web pages may call the gateway.
//!
//! With no secret, any page that the user visits could post to loopback, or read from it through a DNS name of its own.
//! So such a gateway serves only a loopback `Host`, and only its own or a listed `Origin`.

use std::{net::IpAddr, time::Duration};

use anyhow::Context;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, header, uri::Authority};
use checkgate_sync::{Code, Result};
use reqwest::Url;
use tower_http::cors::{AllowHeaders, CorsLayer};

pub struct Origins(Vec<HeaderValue>);

pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

impl Origins {
    pub fn new(listed: &[String]) -> anyhow::Result<Self> {
        let normalise = |text: &str| {
            let url = Url::parse(text).ok().filter(|url| matches!(url.path(), "" | "/"))?;
            url.host_str().filter(|host| !host.contains('*'))?;
            HeaderValue::from_str(url.as_str().trim_end_matches('/')).ok()
        };
        let listed = listed.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).map(|text| {
            normalise(text).with_context(|| format!("--cors-origin {text:?} is not like https://app.example.com"))
        });
        listed.collect::<Result<_, _>>().map(Self)
    }

    pub fn cors(&self) -> Option<CorsLayer> {
        (!self.0.is_empty()).then(|| {
            CorsLayer::new()
                .allow_origin(self.0.clone())
                .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
                .allow_headers(AllowHeaders::mirror_request())
                .expose_headers([header::ETAG, header::RETRY_AFTER, HeaderName::from_static("x-request-id")])
                .max_age(Duration::from_secs(600))
        })
    }

    pub fn refuse_foreign(&self, headers: &HeaderMap) -> Result<()> {
        let host = headers.get(header::HOST).map(HeaderValue::as_bytes);
        if host.is_some_and(|host| !Authority::try_from(host).is_ok_and(|host| is_loopback(host.host()))) {
            return Err(Code::Forbidden.because("with no --secret, the Host must be localhost or a loopback address"));
        }
        let is_own = |origin: &HeaderValue| host.is_some() && origin.as_bytes().strip_prefix(b"http://") == host;
        if headers.get(header::ORIGIN).is_some_and(|origin| !is_own(origin) && !self.0.contains(origin)) {
            return Err(Code::Forbidden.because("this Origin is not allowed; list it with --cors-origin"));
        }
        Ok(())
    }
}
