//! `checkgate policy`

mod arguments;
mod bench;
mod new;
mod remote;
mod run;
mod samples;

#[derive(clap::Subcommand)]
pub enum Policy {
    /// Start a policy project
    New(new::New),
    /// Ask a module about sample input, with no server
    Run(samples::Samples),
    /// Time a module's decision on sample input, with no server
    Bench(samples::Samples),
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
            Self::Run(samples) => samples.print(run::decision),
            Self::Bench(samples) => samples.print(bench::timing),
            Self::Push(command) => command.run().await,
            Self::Show(target) => target.show().await,
            Self::Rollback(command) => command.run().await,
        }
    }
}
