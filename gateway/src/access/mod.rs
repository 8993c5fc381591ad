//! Who may do what. A handler learns its namespace and thread only from an extractor that has checked them.

mod extractors;
mod grant;
mod origins;
mod token;

pub use extractors::{Caller, Everywhere, InNamespace, OnThread, SaverAccess, needs};
pub use grant::{Grant, Rights};
pub use origins::{Origins, is_loopback};
pub use token::Secrets;
