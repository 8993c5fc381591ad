//! A thread in Redis is a run of frames: `commit length, image length, commit, image, TTL, head id`.
//!
//! The numbers are big-endian, and scripts read only the last two. A frame may lack its commit (a promotion) or its
//! image (most commits). An image is the thread after that commit, so once SQL has the commit, earlier frames can go.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};

use crate::{
    api::error::{Error, Result},
    model::{
        codec::{append, decode, encoded_length},
        commit::{Commit, Head, Image, Summary},
    },
};

const OVERHEAD: usize = 20;

pub struct Frame {
    /// Where it is among the bytes that it was read from.
    pub span: Range<usize>,
    pub commit: Bytes,
    pub image: Bytes,
    pub id: u64,
}

/// What the sync has to know of a frame besides its commit.
#[derive(Clone, Copy)]
pub struct Extent {
    pub length: usize,
    pub has_image: bool,
}

pub fn ttl_seconds(summary: &Summary) -> u32 {
    summary.ttl_seconds.max(1)
}

impl Frame {
    pub fn build(head: Head, summary: &Summary, commit: Option<&Commit>, image: Option<&Image>) -> (Bytes, Self) {
        let (commit_length, image_length) = (commit.map_or(0, encoded_length), image.map_or(0, encoded_length));
        let mut bytes = Vec::with_capacity(commit_length + image_length + OVERHEAD);
        bytes.put_u32(commit_length as u32);
        bytes.put_u32(image_length as u32);
        commit.inspect(|commit| append(&mut bytes, commit));
        image.inspect(|image| append(&mut bytes, image));
        bytes.put_u32(ttl_seconds(summary));
        bytes.put_u64(head.id);
        let bytes = Bytes::from(bytes);
        let frame = Self::take(&mut bytes.clone(), 0).expect("a frame that was just built is whole");
        (bytes, frame)
    }

    pub fn split(bytes: &Bytes) -> Result<Vec<Self>> {
        let (mut frames, mut rest) = (Vec::new(), bytes.clone());
        while !rest.is_empty() {
            let start = bytes.len() - rest.len();
            frames.push(Self::take(&mut rest, start).ok_or_else(|| Error::corrupt("a frame ends early"))?);
        }
        Ok(frames)
    }

    fn take(rest: &mut Bytes, start: usize) -> Option<Self> {
        let available = rest.len();
        let (commit, image) = (rest.try_get_u32().ok()? as usize, rest.try_get_u32().ok()? as usize);
        let length = Some(commit + image + OVERHEAD).filter(|length| *length <= available)?;
        let (commit, image, _ttl, id) = (rest.split_to(commit), rest.split_to(image), rest.get_u32(), rest.get_u64());
        Some(Self { span: start..start + length, commit, image, id })
    }

    pub fn extent(&self) -> Extent {
        Extent { length: self.span.len(), has_image: !self.image.is_empty() }
    }

    pub fn decode_commit(&self) -> Result<Commit> {
        decode(&self.commit)
    }

    pub fn decode_image(&self) -> Result<Option<Image>> {
        (!self.image.is_empty()).then(|| decode(&self.image)).transpose()
    }
}
