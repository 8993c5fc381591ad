//! Runs each namespace's WebAssembly policy, and keeps policies, settings and guards the same on every gateway.

mod admin;
mod answer;
mod budget;
mod document;
mod evaluator;
mod failure;
mod folder;
pub mod limits;
mod loader;
mod prepare;
mod registry;
mod sandbox;
mod serving;
mod settings;
mod telemetry;

pub use admin::Installed;
pub use document::Version;
pub use evaluator::Evaluator;
pub use failure::{Cause, Failure};
pub use registry::Policies;
pub use sandbox::{Program, Sandbox};
pub use settings::Settings;

/// The policy of a namespace that has installed none.
pub const DEFAULT_MODULE: &[u8] = include_bytes!("../wasm/default.wasm");

pub const SHIPPED_MODULES: [(&str, &[u8]); 4] = [
    ("default", DEFAULT_MODULE),
    ("strict", include_bytes!("../wasm/strict.wasm")),
    ("adaptive", include_bytes!("../wasm/adaptive.wasm")),
    ("ephemeral", include_bytes!("../wasm/ephemeral.wasm")),
];
