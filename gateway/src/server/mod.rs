//! Accepts HTTP/1.1 connections, and ends them when the gateway stops.

mod inputs;
mod observe;
mod socket;

use std::{io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
pub use observe::{Observer, count_failure, observe};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::Semaphore,
};
use tokio_util::sync::CancellationToken;

use self::socket::ClientSocket;
use crate::limits::{HEAD_BYTES, REQUEST_CONNECTIONS};

/// Leaves time to sync within the 10 s that container runtimes give a process to stop.
const FINISH_REQUESTS: Duration = Duration::from_secs(5);

/// Open files that clients cannot take, so that the stores can always be reconnected.
const RESERVED_FILES: u64 = 128;

/// How many event streams, and connections of any kind, the gateway admits.
pub struct Room {
    pub streams: usize,
    pub connections: usize,
}

impl Room {
    /// Raises the limit on open files as far as allowed, and keeps streams from using all of them.
    pub fn make(wanted_streams: usize) -> Self {
        let limit = getrlimit(Resource::Nofile);
        // Where the system refuses, the old limit stays and is read below.
        _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let for_clients = (files - RESERVED_FILES.min(files / 2)) as usize;
        let streams = wanted_streams.min(for_clients - for_clients / 4);
        if streams < wanted_streams {
            tracing::info!("{files} open files leave room for {streams} event streams; raise `ulimit -n` for more");
        }
        Self { streams, connections: for_clients.min(streams + REQUEST_CONNECTIONS) }
    }
}

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // Every stream comes back at once after a restart.
    socket.listen(4096)
}

pub async fn serve(
    listener: &TcpListener,
    router: Router,
    max_connections: usize,
    client_timeout: Duration,
    stopping: CancellationToken,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(client_timeout).max_buf_size(HEAD_BYTES);
    let seats = Arc::new(Semaphore::new(max_connections));
    let accept = async {
        loop {
            let seat = seats.clone().acquire_owned().await.expect("the semaphore is never closed");
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            // This fails only if the client is gone already.
            _ = stream.set_nodelay(true);
            let socket = TokioIo::new(ClientSocket::new(stream, client_timeout));
            let connection = http.serve_connection(socket, TowerToHyperService::new(router.clone()));
            // A token of its own, so that connections do not share a lock each time they wake.
            let stopping = stopping.child_token();
            tokio::spawn(async move {
                let _seat = seat;
                let mut connection = pin!(connection);
                if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
                    connection.as_mut().graceful_shutdown();
                    _ = connection.await;
                }
            });
        }
    };
    stopping.run_until_cancelled(accept).await;
    if tokio::time::timeout(FINISH_REQUESTS, seats.acquire_many(max_connections as u32)).await.is_err() {
        tracing::warn!("some connections did not finish within {FINISH_REQUESTS:?}, and are cut");
    }
}
