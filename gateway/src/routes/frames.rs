//! The response of the batch route: outcomes, gathered into frames.

use std::mem;

use bytes::Bytes;
use checkgate_sync::{
    Code, Result,
    api::batch::{Answer, Outcome},
};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};

use crate::{
    budget::{Budget, Lease},
    limits::BATCH_RESPONSE_BYTES,
    problem::abridged,
    server::count_failure,
};

/// A frame is sent once it is this large, even if more outcomes are ready.
const FULL_FRAME_BYTES: usize = 1 << 20;
/// The frame's length, and the header of a MessagePack `array 16`.
const FRAME_HEAD: [u8; 7] = [0, 0, 0, 0, 0xDC, 0, 0];
/// A write's outcome is smaller than this and is always sent: an `overloaded` would say that nothing was written.
const SMALL_OUTCOME_BYTES: usize = 256;

/// Builds the frames of one response, within its own limit and the gateway's bytes in flight.
pub struct Framer {
    budget: Budget,
    /// The bytes of the frames before this one.
    sent: usize,
    frame: Vec<u8>,
    outcomes: u16,
}

impl Framer {
    pub fn new(budget: Budget) -> Self {
        Self { budget, sent: 0, frame: Vec::new(), outcomes: 0 }
    }

    /// Waits for an operation to finish, and frames it with all that finish together with it.
    pub async fn next(
        &mut self,
        running: &mut FuturesUnordered<impl Future<Output = (usize, Result<Answer>)>>,
    ) -> Bytes {
        let mut lease = self.budget.lease();
        self.frame.reserve(256);
        self.frame.extend(FRAME_HEAD);
        let mut finished = running.next().await;
        if !running.is_empty() {
            // Operations of one commit or one round trip are woken one by one.
            tokio::task::yield_now().await;
        }
        while let Some((position, answer)) = finished {
            self.push(position, answer, &mut lease);
            let has_room = self.frame.len() < FULL_FRAME_BYTES;
            finished = has_room.then(|| tokio::task::unconstrained(running.next()).now_or_never()).flatten().flatten();
        }

        let mut frame = mem::take(&mut self.frame);
        let length = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        frame[5..7].copy_from_slice(&mem::take(&mut self.outcomes).to_be_bytes());
        self.sent += frame.len();
        lease.attach(frame.into())
    }

    fn push(&mut self, position: usize, answer: Result<Answer>, lease: &mut Lease) {
        let (start, succeeded) = (self.frame.len(), answer.is_ok());
        self.encode(position, answer);
        self.outcomes += 1;
        if !succeeded || self.frame.len() - start <= SMALL_OUTCOME_BYTES {
            return;
        }
        let admitted = if self.sent + start > BATCH_RESPONSE_BYTES {
            Err(Code::Overloaded.because("this batch's response is full; ask again in another"))
        } else {
            lease.cover(self.frame.len())
        };
        if let Err(error) = admitted {
            self.frame.truncate(start);
            self.frame.shrink_to_fit();
            self.encode(position, Err(error));
        }
    }

    fn encode(&mut self, position: usize, answer: Result<Answer>) {
        if let Err(error) = &answer {
            count_failure("run_batch", error.code);
            if error.code == Code::Internal {
                tracing::error!(detail = error.detail, "a batch operation failed");
            }
        }
        rmp_serde::encode::write_named(&mut self.frame, &Outcome::new(position, answer.map_err(abridged)))
            .expect("outcomes encode into memory");
    }
}
