//! The storage engine of Checkgate.
#![allow(unused)]

pub mod api;
mod engine;
mod model;

pub use api::{
    error::{Code, Error, Result},
    names::{Namespace, ThreadId},
};
pub use engine::{Catalog, CatalogEntry, Config, Engine, accept_loss};
pub use model::guard::{Guard, GuardMode, GuardRules};
pub use model::msgpack;
