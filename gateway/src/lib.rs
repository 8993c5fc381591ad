//! The Checkgate binary: command line, REST, event streams and access. Storage rules live in `checkgate-sync`.

mod access;
mod app;
mod body;
mod budget;
mod cli;
mod console;
mod health;
mod limits;
mod openapi;
mod problem;
mod query;
mod routes;
mod server;
mod streams;
mod telemetry;
mod transfer;

pub use cli::run;
