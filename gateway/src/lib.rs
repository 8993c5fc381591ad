//! The Checkgate binary: command line, REST, event streams and access. Storage rules live in `checkgate-sync`.

pub mod access;
pub mod app;
pub mod body;
pub mod budget;
pub mod cli;
mod console;
pub mod limits;
mod openapi;
pub mod problem;
pub mod query;
mod routes;
mod server;
mod streams;
mod telemetry;
mod transfer;
