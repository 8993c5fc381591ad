//! Operations that travel to the gateway together.

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use checkgate_sync::api::{
    batch::{Failure, Operation, Outcome},
    limits::BATCH_OPERATIONS,
};
use serde::de::DeserializeOwned;

use super::gateway::{Gateway, Patience};
use crate::{cli::client::ClientError, limits::STATE_BODY_BYTES, problem::name_of};

/// About the most that a batch carries, or brings back, unless one operation alone is larger.
pub const BATCH_BYTES: usize = 4 << 20;

pub struct Encoded {
    bytes: Vec<u8>,
    is_write: bool,
}

impl Encoded {
    pub fn new(operation: &Operation) -> Result<Self> {
        let bytes = rmp_serde::to_vec_named(operation)?;
        let size = bytes.len();
        ensure!(size < STATE_BODY_BYTES, "one checkpoint takes {size} bytes; the limit is {STATE_BODY_BYTES}");
        let is_write = matches!(operation, Operation::Put(_) | Operation::PutWrites(_) | Operation::Restore(_));
        Ok(Self { bytes, is_write })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

/// Each operation has a label, which comes back with its answer.
pub struct Batch<Label> {
    labels: Vec<Label>,
    operations: Vec<Encoded>,
    bytes: usize,
}

impl<Label> Default for Batch<Label> {
    fn default() -> Self {
        Self { labels: Vec::new(), operations: Vec::new(), bytes: 0 }
    }
}

impl<Label> Batch<Label> {
    pub fn has_room(&self, bytes: usize) -> bool {
        self.labels.is_empty() || self.labels.len() < BATCH_OPERATIONS && self.bytes + bytes <= BATCH_BYTES
    }

    /// `bytes` is the size of the operation or of its expected answer.
    pub fn push(&mut self, label: Label, operation: Encoded, bytes: usize) {
        self.labels.push(label);
        self.operations.push(operation);
        self.bytes += bytes;
    }

    /// Empties the batch, retrying what may succeed later. The outer error is the gateway's, an inner one a thread's.
    pub async fn send<A: DeserializeOwned>(&mut self, gateway: &Gateway) -> Result<Vec<(Label, Result<Option<A>>)>> {
        let Self { labels, operations, .. } = std::mem::take(self);
        let mut answers: Vec<_> = operations.iter().map(|_| Err(anyhow!("the gateway gave no answer"))).collect();
        let mut waiting: Vec<usize> = (0..operations.len()).collect();
        let mut patience = Patience::default();
        while !waiting.is_empty() {
            let mut body = Vec::new();
            rmp::encode::write_array_len(&mut body, waiting.len() as u32)?;
            waiting.iter().for_each(|index| body.extend(&operations[*index].bytes));
            let mut outcomes = decode::<A>(gateway.batch(body.into()).await?)?;
            outcomes.sort_by_key(|outcome| outcome.0);
            ensure!(
                outcomes.iter().map(|outcome| outcome.0).eq(0..waiting.len()),
                "the gateway's answer is incomplete"
            );

            let mut delay = None;
            for (index, Outcome(_, answer, failure)) in std::mem::take(&mut waiting).into_iter().zip(outcomes) {
                let failure = failure.map(|Failure { code, detail, retry }| ClientError {
                    message: format!("{detail} ({})", name_of(code)),
                    retry,
                });
                match failure {
                    Some(failure) if failure.retry => delay = Some(failure),
                    // It ran ahead of a write that it may depend on.
                    _ if delay.is_some() && operations[index].is_write => {}
                    failure => {
                        answers[index] = failure.map_or(Ok(answer), |failure| Err(anyhow!(failure.message)));
                        continue;
                    }
                }
                waiting.push(index);
            }
            if let Some(cause) = delay {
                patience.wait(cause).await?;
            }
        }
        Ok(labels.into_iter().zip(answers).collect())
    }
}

/// One operation that has an answer. An error that is not the thread's own is a `ClientError`.
pub async fn ask<A: DeserializeOwned>(gateway: &Gateway, operation: Operation) -> Result<A> {
    let mut batch = Batch::default();
    batch.push((), Encoded::new(&operation)?, 0);
    let answer = batch.send(gateway).await?.pop().map(|((), answer)| answer).transpose()?;
    answer.flatten().context("the gateway gave no answer")
}

fn decode<A: DeserializeOwned>(response: Bytes) -> Result<Vec<Outcome<A>>> {
    let mut outcomes = Vec::new();
    let mut rest = &response[..];
    while let Some((length, after)) = rest.split_first_chunk() {
        let frame;
        (frame, rest) = after
            .split_at_checked(u32::from_be_bytes(*length) as usize)
            .context("the gateway's answer is cut short")?;
        outcomes.extend(rmp_serde::from_slice::<Vec<Outcome<A>>>(frame).context("the gateway's answer is malformed")?);
    }
    Ok(outcomes)
}
