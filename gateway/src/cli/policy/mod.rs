//! `checkgate policy`

mod arguments;
mod new;
mod remote;
mod run;

#[derive(clap::Subcommand)]
pub enum Policy {
    /// Start a policy project
    New(new::New),
    /// Ask a module about sample input, with no server
    Run(run::Run),
    /// Install a module, settings or both
    Push(remote::Push),
    /// Show a namespace's policy, settings and versions
    Show(remote::Target),
    /// Undo the last change, or return to a kept version
    Rollback(remote::Rollback),
}

impl Policy {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::New(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Push(command) => command.run().await,
            Self::Show(target) => target.show().await,
            Self::Rollback(command) => command.run().await,
        }
    }
}
