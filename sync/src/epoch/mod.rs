//! How gateways agree on whether Redis answers, and move between Redis and SQL without losing a write.
//!
//! [`control`] is the shared state and [`protocol`] the steps; both are free of I/O and run in the simulation as they do
//! in [`driver`].

pub mod chain;
pub mod control;
pub mod driver;
mod liveness;
mod protocol;
#[cfg(test)]
mod simulation;
mod stores;
