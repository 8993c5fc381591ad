//! Extractors that authenticate the caller and check its grant against the route.

use std::marker::PhantomData;

use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::{header, request::Parts},
};
use checkgate_sync::{
    Code, Namespace, Result, ThreadId,
    api::batch::{Delete, DeltaHistory, Dump, Get, GetTranscript, Operation, Prune, Put, PutWrites, Restore},
};
use serde::Deserialize;

use super::{Grant, Rights};
use crate::{
    app::App,
    problem::{Problem, Reply},
};

/// What a route asks of a token.
pub mod needs {
    use super::Rights;

    pub trait Need {
        const RIGHTS: Rights;
        /// Whether a scoped token may come as `?token=`.
        const TOKEN_IN_QUERY: bool;
    }

    macro_rules! needs {
        ($($name:ident: $rights:ident, $in_query:literal;)*) => {$(
            pub struct $name;

            impl Need for $name {
                const RIGHTS: Rights = Rights::$rights;
                const TOKEN_IN_QUERY: bool = $in_query;
            }
        )*};
    }

    needs! {
        Read: Read, false;
        // An `EventSource` cannot send headers.
        Listen: Read, true;
        Write: Write, false;
        Admin: Admin, false;
    }
}
use needs::Need;

/// Any valid token. The handler checks the grant itself.
pub struct Caller(pub Grant);

/// A token for every namespace.
pub struct Everywhere<N>(PhantomData<fn(N)>);

/// A token for every thread of the path's `{namespace}`.
pub struct InNamespace<N> {
    pub namespace: Namespace,
    pub grant: Grant,
    need: PhantomData<fn(N)>,
}

/// A token for the path's `{thread}`.
pub struct OnThread<N> {
    pub namespace: Namespace,
    pub thread: ThreadId,
    pub grant: Grant,
    need: PhantomData<fn(N)>,
}

/// A saver's token for some or all threads of the path's `{namespace}`. Check each operation with [`Self::allow`].
pub struct SaverAccess {
    pub namespace: Namespace,
    grant: Grant,
}

impl SaverAccess {
    pub fn allow(&self, operation: &Operation) -> Result<()> {
        let allow = |thread| self.grant.allow(Rights::Saver, Some(&self.namespace), thread);
        match operation {
            Operation::Put(Put { thread, .. })
            | Operation::PutWrites(PutWrites { thread, .. })
            | Operation::Get(Get { thread, .. })
            | Operation::DeltaHistory(DeltaHistory { thread, .. })
            | Operation::GetTranscript(GetTranscript { thread, .. })
            | Operation::Delete(Delete { thread })
            | Operation::Prune(Prune { thread, .. })
            | Operation::Dump(Dump { thread, .. })
            | Operation::Restore(Restore { thread, .. }) => allow(Some(thread)),
            Operation::List(list) => allow(list.thread.as_ref()),
            Operation::Copy(copy) => allow(Some(&copy.thread)).and(allow(Some(&copy.target))),
            Operation::DeleteForRuns(_) => allow(None),
        }
    }
}

fn authenticate(parts: &Parts, app: &App, token_in_query: bool) -> Result<Grant> {
    let Some(secrets) = &app.secrets else { return Ok(Grant::EVERYTHING) };
    if let Some(token) = bearer(parts) {
        return if secrets.is_secret(token) { Ok(Grant::EVERYTHING) } else { secrets.verify(token) };
    }

    #[derive(Deserialize)]
    struct InQuery {
        token: String,
    }
    match axum::extract::Query::<InQuery>::try_from_uri(&parts.uri) {
        Ok(query) if token_in_query && secrets.is_secret(&query.token) => {
            Err(Code::Unauthorized.because("the secret is not taken from a URL; make a token with `checkgate token`"))
        }
        Ok(query) if token_in_query => secrets.verify(&query.token),
        _ => Err(Code::Unauthorized.because("send the header `Authorization: Bearer TOKEN`")),
    }
}

fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, token) = parts.headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

async fn path_parameters(parts: &mut Parts) -> Result<RawPathParams> {
    RawPathParams::from_request_parts(parts, &())
        .await
        .map_err(|_| Code::InvalidRequest.because("the path must be percent-encoded UTF-8"))
}

/// Panics if the route has no such parameter.
fn path_parameter<'a>(parameters: &'a RawPathParams, name: &str) -> &'a str {
    parameters.iter().find_map(|(key, value)| (key == name).then_some(value)).expect("the route has this parameter")
}

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        Ok(Self(authenticate(parts, app, false)?))
    }
}

impl<N: Need> FromRequestParts<App> for Everywhere<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        authenticate(parts, app, N::TOKEN_IN_QUERY)?.allow(N::RIGHTS, None, None)?;
        Ok(Self(PhantomData))
    }
}

impl<N: Need> FromRequestParts<App> for InNamespace<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let grant = authenticate(parts, app, N::TOKEN_IN_QUERY)?;
        let namespace = Namespace::new(path_parameter(&path_parameters(parts).await?, "namespace"))?;
        grant.allow(N::RIGHTS, Some(&namespace), None)?;
        Ok(Self { namespace, grant, need: PhantomData })
    }
}

impl<N: Need> FromRequestParts<App> for OnThread<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let grant = authenticate(parts, app, N::TOKEN_IN_QUERY)?;
        let parameters = path_parameters(parts).await?;
        let namespace = Namespace::new(path_parameter(&parameters, "namespace"))?;
        let thread = ThreadId::new(path_parameter(&parameters, "thread"))?;
        grant.allow(N::RIGHTS, Some(&namespace), Some(&thread))?;
        Ok(Self { namespace, thread, grant, need: PhantomData })
    }
}

impl FromRequestParts<App> for SaverAccess {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let grant = authenticate(parts, app, false)?;
        let namespace = Namespace::new(path_parameter(&path_parameters(parts).await?, "namespace"))?;
        grant.allow(Rights::Saver, Some(&namespace), grant.thread.as_ref())?;
        Ok(Self { namespace, grant })
    }
}
