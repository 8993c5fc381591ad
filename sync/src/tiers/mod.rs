//! The stores. A tier reads rows, and applies a commit if the thread is still at the one before. It knows no rules.

pub mod redis;
pub mod sql;

use crate::api::error::{Code, Error};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// The store did not answer, or cannot work now. A write may have happened.
    #[error("{0}")]
    Away(String),
    /// The store works, and will not do this.
    #[error("{0}")]
    Refused(String),
    /// This way of serving has ended. Wait for the next.
    #[error("the gateways are switching between Redis and SQL")]
    Switch,
    #[error(transparent)]
    Failed(#[from] Error),
}

pub type Tiered<T> = Result<T, Fault>;

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Failed(error) => error,
            Fault::Switch => Code::Unavailable.because(format!("{fault}; try again")),
            // The cause can name hosts and roles, which are for the operator's log.
            Fault::Away(_) => Code::Unavailable.because("the database is not answering; try again"),
            Fault::Refused(cause) => {
                tracing::error!(cause, "the database refused a statement");
                Code::Unavailable.because("the database refused the request; the gateway's log says why")
            }
        }
    }
}

fn misconfigured(detail: impl Into<String>) -> Error {
    Code::InvalidRequest.because(detail)
}

/// A URL whose password has a bare `/`, `?` or `#` is read with part of that password as its host, which errors print.
fn check_credentials(flag: &str, url: &str) -> Result<(), Error> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let path = rest[authority.len()..].split('=').next().unwrap_or_default();
    if path.contains('@') {
        return Err(misconfigured(format!("{flag}: percent-encode the special characters in the URL's password")));
    }
    Ok(())
}
