//! The storage engine of Checkgate: the rules of a thread (`model`), the stores (`tiers`), what runs between them
//! (`tasks`), and how gateways agree on which store answers (`epoch`). [`Engine`] is its front.

pub mod api;
mod engine;
mod epoch;
#[doc(hidden)]
pub mod fuzz;
mod model;
mod tasks;
mod tiers;

pub use api::{
    error::{Code, Error, Result},
    names::{Namespace, ThreadId},
};
pub use engine::{Catalog, Config, Engine, accept_loss};
pub use model::{
    guard::{Guard, GuardMode, GuardRules},
    json, msgpack, now,
    read::SENDS_IN_CHANNEL_SINCE,
};
pub use tiers::sql::CatalogEntry;
