//! What callers hand to the engine and get back.

pub mod batch;
mod batch_schemas;
pub mod error;
pub mod events;
pub mod limits;
pub mod names;
pub mod policy;
pub mod readable;
pub mod rendering;
pub mod status;
