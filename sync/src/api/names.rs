//! Validated names of namespaces and threads.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    error::{Code, Error, Result},
    limits,
};

/// A tenant or application.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, pattern = "^[a-z0-9][a-z0-9_.-]{0,62}$")]
pub struct Namespace(Arc<str>);

impl Namespace {
    pub fn new(name: &str) -> Result<Self> {
        let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
        let valid = name.len() <= 63
            && name.bytes().next().is_some_and(plain)
            && name.bytes().all(|byte| plain(byte) || b"_.-".contains(&byte));
        if !valid {
            return Err(Code::InvalidRequest
                .because("a namespace is 1 to 63 of a-z, 0-9, '_', '.' and '-', and starts with a letter or digit"));
        }
        Ok(Self(name.into()))
    }
}

/// One conversation or job: any text of 1 to 1,024 bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String)]
pub struct ThreadId(Arc<str>);

impl ThreadId {
    pub fn new(id: &str) -> Result<Self> {
        check_name("thread_id", id, limits::THREAD_ID_BYTES)?;
        Ok(Self(id.into()))
    }
}

macro_rules! text_conversions {
    ($($name:ident),*) => {$(
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                Self::new(&text)
            }
        }

        impl std::str::FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                Self::new(text)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    )*};
}
text_conversions!(Namespace, ThreadId);

pub(crate) fn check_name(what: &str, name: &str, limit: usize) -> Result<()> {
    if name.is_empty() {
        return Err(Code::InvalidRequest.because(format!("{what} must not be empty")));
    }
    check_size(what, name.len(), limit)
}

pub(crate) fn check_size(what: &str, size: usize, limit: usize) -> Result<()> {
    if size > limit {
        return Err(Code::TooLarge.because(format!("the size of {what} is {size}; the limit is {limit}")));
    }
    Ok(())
}
