//! `checkgate recover`

use super::serve::Stores;

#[derive(clap::Args)]
pub struct Recover {
    /// Give up the acknowledged writes that only a dead gateway and an unreachable Redis hold
    #[arg(long, required = true)]
    accept_loss: bool,
    #[command(flatten)]
    stores: Stores,
}

impl Recover {
    pub async fn run(self) -> anyhow::Result<()> {
        if checkgate_sync::accept_loss(&self.stores.config(String::new())).await? {
            println!("The loss is accepted. Gateways go on from what SQL holds.");
        } else {
            println!("No gateway is blocked, so nothing was given up.");
        }
        Ok(())
    }
}
