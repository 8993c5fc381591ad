//! A client's TCP stream, with the two deadlines that hyper lacks.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Instant, Sleep, sleep},
};

/// How long a closing connection waits for more of an upload.
const LINGER: Duration = Duration::from_millis(250);

pub struct ClientSocket {
    stream: TcpStream,
    timeout: Duration,
    /// Runs while the client takes none of what is written.
    stalled: Option<Pin<Box<Sleep>>>,
    /// When closing began, and the wait for more input.
    closing: Option<(Instant, Pin<Box<Sleep>>)>,
}

impl ClientSocket {
    pub fn new(stream: TcpStream, timeout: Duration) -> Self {
        Self { stream, timeout, stalled: None, closing: None }
    }
}

impl AsyncRead for ClientSocket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for ClientSocket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(self: Pin<&mut Self>, context: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let written = Pin::new(&mut this.stream).poll_write_vectored(context, slices);
        if written.is_ready() {
            this.stalled = None;
            return written;
        }
        ready!(this.stalled.get_or_insert_with(|| Box::pin(sleep(this.timeout))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    /// Closing with input unread resets the connection, and a client that is still uploading would see that instead of
    /// the refusal. So the rest of the upload is read and dropped first.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.closing.is_none() {
            ready!(Pin::new(&mut this.stream).poll_shutdown(context))?;
        }
        let (since, quiet) = this.closing.get_or_insert_with(|| (Instant::now(), Box::pin(sleep(LINGER))));
        let mut scratch = [0; 16 * 1024];
        while since.elapsed() < this.timeout {
            let mut unread = ReadBuf::new(&mut scratch);
            match Pin::new(&mut this.stream).poll_read(context, &mut unread)? {
                Poll::Pending => return quiet.as_mut().poll(context).map(Ok),
                Poll::Ready(()) if unread.filled().is_empty() => break,
                Poll::Ready(()) => quiet.as_mut().reset(Instant::now() + LINGER),
            }
        }
        Poll::Ready(Ok(()))
    }
}
