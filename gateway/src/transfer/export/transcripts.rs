//! Replaces a thread's pointers to transcripts with the lists that they stand for.

use std::collections::HashMap;

use anyhow::{Context, Result};
use checkgate_sync::api::batch::{Checkpoint, GetTranscript, Operation, Transcript, TranscriptRef};

use super::language::transcript_as_list;
use crate::transfer::{batch::ask, gateway::Gateway};

/// The transcript last read for each channel. Checkpoints come newest first, so it mostly covers the next one too.
#[derive(Default)]
pub struct Transcripts(HashMap<String, ((String, String), Transcript)>);

impl Transcripts {
    pub async fn inline(&mut self, gateway: &Gateway, checkpoint: &mut Checkpoint) -> Result<()> {
        for (channel, TranscriptRef(id, head)) in std::mem::take(&mut checkpoint.transcripts) {
            let key = (checkpoint.ns.clone(), id.clone());
            let length = usize::try_from(head)?;
            let transcript = match self.0.remove(&channel) {
                Some((known, transcript)) if known == key && transcript.entries.len() >= length => transcript,
                _ => {
                    let (thread, ns) = (checkpoint.thread.clone(), checkpoint.ns.clone());
                    ask(gateway, Operation::GetTranscript(GetTranscript { thread, ns, id, head })).await?
                }
            };
            let entries = transcript.entries.get(..length).context("a transcript is shorter than its pointer")?;
            checkpoint.values.insert(channel.clone(), transcript_as_list(entries)?);
            self.0.insert(channel, (key, transcript));
        }
        Ok(())
    }
}
