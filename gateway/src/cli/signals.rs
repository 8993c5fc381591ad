//! The signals that ask a command to stop in good order.

use std::io;

use futures_util::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

/// Takes over SIGTERM, SIGINT and SIGHUP at once. The future ends with the first that arrives.
pub fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    let mut signals = vec![signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    // SAFETY: ignoring a signal installs no code. It was ignored already if the command runs under `nohup`.
    if unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) } != libc::SIG_IGN {
        signals.push(signal(SignalKind::hangup())?);
    }
    Ok(async move { _ = select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await })
}
