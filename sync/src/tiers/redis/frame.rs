//! A thread in Redis is a run of frames: `commit length, image length, commit, image, TTL, head id`.
//!
//! The numbers are big-endian, and scripts read only the last two. A frame may lack its commit (a promotion) or its
//! image (most commits). An image is the thread after that commit, so once SQL has the commit, earlier frames can go.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};

use crate::{
    api::error::{Error, Result},
    model::{
        commit::{Commit, Head, Image, Summary},
        record::{decode, encode},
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

pub fn ttl_seconds(summary: &Summary) -> u32 {
    summary.ttl_seconds.max(1)
}

impl Frame {
    pub fn build(head: Head, summary: &Summary, commit: Option<&Commit>, image: Option<&Image>) -> (Bytes, Self) {
        let (commit, image) = (commit.map(encode).unwrap_or_default(), image.map(encode).unwrap_or_default());
        let mut bytes = Vec::with_capacity(commit.len() + image.len() + OVERHEAD);
        bytes.put_u32(commit.len() as u32);
        bytes.put_u32(image.len() as u32);
        bytes.put_slice(&commit);
        bytes.put_slice(&image);
        bytes.put_u32(ttl_seconds(summary));
        bytes.put_u64(head.id);
        let frame = Self { span: 0..bytes.len(), commit: commit.into(), image: image.into(), id: head.id };
        (bytes.into(), frame)
    }

    pub fn split(bytes: &Bytes) -> Result<Vec<Self>> {
        let (mut frames, mut rest) = (Vec::new(), bytes.clone());
        while !rest.is_empty() {
            let start = bytes.len() - rest.len();
            let lengths = rest.try_get_u32().and_then(|commit| Ok((commit as usize, rest.try_get_u32()? as usize)));
            let lengths = lengths.ok().filter(|(commit, image)| start + commit + image + OVERHEAD <= bytes.len());
            let (commit, image) = lengths.ok_or_else(|| Error::corrupt("a frame ends early"))?;
            let (commit, image, _ttl, id) =
                (rest.split_to(commit), rest.split_to(image), rest.get_u32(), rest.get_u64());
            frames.push(Self { span: start..bytes.len() - rest.len(), commit, image, id });
        }
        Ok(frames)
    }

    pub fn decode_commit(&self) -> Result<Commit> {
        decode(&self.commit)
    }

    pub fn decode_image(&self) -> Result<Option<Image>> {
        (!self.image.is_empty()).then(|| decode(&self.image)).transpose()
    }
}
