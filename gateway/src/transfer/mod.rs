//! The `import` and `export` commands. Both are clients of a running gateway, and touch none of its stores.
//!
//! A thread that cannot be moved is named and the rest go on; anything else stops the command. Either can be repeated.

mod archive;
mod batch;
mod export;
mod gateway;
mod import;
mod postgres;
mod report;
mod version;

use std::path::Path;

pub use export::Export;
pub use import::Import;

/// How many threads, or runs of threads, move at once. Each holds one database connection.
const WORKERS: usize = 4;

/// `None` for what looks like a connection string: it may hold a password, so no error may repeat it as a file name.
fn local_path(location: &str) -> Option<&Path> {
    (!location.contains("://") && !location.contains("password=")).then(|| Path::new(location))
}
