//! Whether this gateway is in touch with the store that answers in its mode.

use checkgate_sync::{Code, Engine, Result, api::status::Mode};

/// A switch of mode that is not blocked counts as in touch.
pub fn check_stores(engine: &Engine) -> Result<()> {
    let status = engine.status();
    let hot = status.mode == Mode::Hot && status.redis_up == Some(true);
    if status.blocked.is_some() {
        return Err(Code::Unavailable.because("a switch of mode is blocked; `checkgate status` says why"));
    }
    if !hot && !status.durable_up {
        return Err(Code::Unavailable.because("the database does not answer"));
    }
    Ok(())
}
