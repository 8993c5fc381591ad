//! The HTTP client of the commands that talk to a running gateway.

use std::time::Duration;

use anyhow::{Context, anyhow};
use checkgate_sync::Code;
use reqwest::{
    Method, RequestBuilder, Response, StatusCode, Url,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};
use serde::de::DeserializeOwned;

use super::values::unless_blank;
use crate::{
    access::is_loopback,
    problem::{ProblemBody, name_of},
};

#[derive(clap::Args, Clone)]
pub struct ClientArgs {
    /// The gateway's address
    #[arg(long, env = "CHECKGATE_GATEWAY", hide_env_values = true, value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:7411")]
    gateway: String,
    /// A token from `checkgate token`
    #[arg(long, env = "CHECKGATE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The gateway's secret, used if there is no token
    #[arg(long, env = "CHECKGATE_SECRET", hide_env_values = true, allow_hyphen_values = true)]
    secret: Option<String>,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
}

/// One line for the user.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ClientError {
    pub message: String,
    /// Whether the same request may succeed later.
    pub retry: bool,
}

impl ClientArgs {
    pub fn connect(&self) -> anyhow::Result<Client> {
        let address = self.gateway.trim();
        let base = if address.contains("://") { Url::parse(address) } else { Url::parse(&format!("http://{address}")) };
        let base = base.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.context("--gateway must be a URL like http://127.0.0.1:7411")?;

        let mut headers = HeaderMap::new();
        if let Some(token) = unless_blank(self.token.clone()).or(unless_blank(self.secret.clone())) {
            let mut value = HeaderValue::from_str(&format!("Bearer {}", token.trim()))
                .map_err(|_| anyhow!("the token or secret holds a character that a header cannot carry"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let mut builder = reqwest::Client::builder()
            .default_headers(headers)
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(120))
            .pool_idle_timeout(Duration::from_secs(20));
        if base.host_str().is_some_and(is_loopback) {
            builder = builder.no_proxy();
        }
        Ok(Client { http: builder.build()?, base })
    }
}

impl Client {
    /// Each segment of the path is percent-encoded.
    pub fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
        self.http.request(method, url)
    }

    /// Fails unless the status is a success.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, ClientError> {
        let response = request.send().await.map_err(|error| self.unreachable(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let Ok(ProblemBody { code, detail, .. }) = response.json().await else {
            let retry = [StatusCode::BAD_GATEWAY, StatusCode::SERVICE_UNAVAILABLE, StatusCode::GATEWAY_TIMEOUT]
                .contains(&status);
            let message = format!("{} answered {status}, and not as a gateway does; check --gateway", self.origin());
            return Err(ClientError { message, retry });
        };
        let hint = if code == Code::Unauthorized { "; check --token or --secret" } else { "" };
        let message = format!("{detail} ({}){hint}", name_of(code));
        Err(ClientError { message, retry: code.is_retryable() })
    }

    pub async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ClientError> {
        let body = self.send(request).await?.bytes().await.map_err(|error| self.unreachable(error))?;
        serde_json::from_slice(&body).map_err(|error| ClientError {
            message: format!("{} did not answer as a gateway does ({error}); check --gateway", self.origin()),
            retry: false,
        })
    }

    /// For a request that failed on the way, or a response that was cut short.
    pub fn unreachable(&self, error: reqwest::Error) -> ClientError {
        let error = anyhow::Error::new(error.without_url());
        let message = format!(
            "cannot reach the gateway at {} ({}); start it, or set --gateway",
            self.origin(),
            error.root_cause()
        );
        ClientError { message, retry: true }
    }

    /// The address without any credentials.
    fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }
}
