//! The command line. Each subcommand is a module with a clap `Args` struct that has a `run` method.

pub mod client;
mod policy;
mod recover;
mod serve;
pub mod signals;
mod status;
mod token;
mod values;

use std::{io::Write, process::ExitCode};

use clap::{Parser, Subcommand};

/// A checkpoint gateway for LangGraph agents and anything that speaks HTTP. With no command, it serves.
#[derive(Parser)]
#[command(name = "checkgate", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Serve,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    Serve(Box<serve::Serve>),
    /// Show the mode, stores and backlog of a running gateway
    Status(status::Status),
    /// Write, try, install and roll back policies
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Make a scoped, expiring token
    Token(token::Token),
    /// Copy threads from an official saver's database, or from an archive, into a running gateway
    Import(crate::transfer::Import),
    /// Copy a namespace to an archive, or to an official PostgreSQL saver's database
    Export(crate::transfer::Export),
    /// Let gateways go on after a double failure, without the writes that cannot be reached
    Recover(recover::Recover),
    /// Print the OpenAPI document
    Openapi,
}

pub async fn run() -> ExitCode {
    let cli = Cli::parse();
    #[expect(
        deprecated,
        reason = "it lacks post-quantum key exchange, but is the provider that sqlx and reqwest are built with"
    )]
    rustls::crypto::ring::default_provider().install_default().expect("no other provider is installed");
    let outcome = match cli.command.unwrap_or(Command::Serve(Box::new(cli.serve))) {
        Command::Serve(command) => command.run().await,
        Command::Status(command) => command.run().await,
        Command::Policy(command) => command.run().await,
        Command::Token(command) => command.run(),
        Command::Import(command) => command.run().await,
        Command::Export(command) => command.run().await,
        Command::Recover(command) => command.run().await,
        Command::Openapi => std::io::stdout().write_all(crate::openapi::text().as_bytes()).map_err(Into::into),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
