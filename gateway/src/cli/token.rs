//! `checkgate token`

use std::time::Duration;

use checkgate_sync::{Namespace, ThreadId};

use super::values;
use crate::access::{Rights, Secrets};

#[derive(clap::Args)]
pub struct Token {
    /// The gateway's secret, which signs the token
    #[arg(long, env = "CHECKGATE_SECRET", hide_env_values = true, allow_hyphen_values = true)]
    secret: String,
    /// The namespace that the token is for, or '*' for all
    #[arg(long)]
    namespace: String,
    /// The one thread that the token is for [default: every thread]
    #[arg(long)]
    thread: Option<ThreadId>,
    #[arg(long, value_enum, default_value = "read")]
    rights: Rights,
    /// How long the token lasts, like 15m or 30d
    #[arg(long, default_value = "1h", value_parser = values::duration, value_name = "DURATION")]
    expires: Duration,
}

impl Token {
    pub fn run(self) -> anyhow::Result<()> {
        let namespace = (self.namespace != "*").then(|| Namespace::new(&self.namespace)).transpose()?;
        println!("{}", Secrets::new(&self.secret, None)?.sign(namespace, self.thread, self.rights, self.expires));
        Ok(())
    }
}
