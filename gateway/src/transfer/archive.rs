//! The archive file: a line that names the format, then one zstd frame of MessagePack records that ends in nil.
//!
//! The frame's checksum covers every record. A thread's parts are in order, but threads may interleave.

use std::{
    fs::File,
    io::{BufReader, BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use checkgate_sync::ThreadId;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

pub const MAGIC: &[u8] = b"checkgate archive 1\n";

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub thread: ThreadId,
    /// One part of the thread's dump.
    pub part: Bytes,
    /// On the last part: how many checkpoints the thread has.
    pub checkpoints: Option<u64>,
}

/// Writes under a temporary name, which is removed if this is dropped before `finish`.
pub struct Writer {
    encoder: BufWriter<zstd::Encoder<'static, NamedTempFile>>,
    path: PathBuf,
}

impl Writer {
    pub fn create(path: &Path) -> Result<Self> {
        ensure!(!path.exists(), "{} already exists; remove it or choose another name", path.display());
        let path = std::path::absolute(path)?;
        let folder = path.parent().context("the archive needs a file name")?;
        let file = tempfile::Builder::new().prefix("checkgate-").suffix(".partial").tempfile_in(folder);
        let mut file = file.with_context(|| format!("cannot write in {}", folder.display()))?;
        file.write_all(MAGIC)?;
        let mut encoder = zstd::Encoder::new(file, 1)?;
        encoder.include_checksum(true)?;
        Ok(Self { encoder: BufWriter::new(encoder), path })
    }

    pub fn write(&mut self, record: &Record) -> Result<()> {
        rmp_serde::encode::write(&mut self.encoder, record).context("cannot write the archive")
    }

    pub fn finish(mut self) -> Result<()> {
        rmp::encode::write_nil(&mut self.encoder)?;
        let file = self.encoder.into_inner().map_err(|error| error.into_error())?.finish()?;
        file.as_file().sync_all()?;
        file.persist_noclobber(&self.path).map_err(|error| error.error)?;
        Ok(File::open(self.path.with_file_name("."))?.sync_all()?)
    }
}

pub struct Reader(BufReader<zstd::Decoder<'static, BufReader<File>>>);

impl Reader {
    /// Reads the whole file once, so that nothing of a damaged one is used. Also gives its number of checkpoints.
    pub fn open_verified(path: &Path) -> Result<(Self, u64)> {
        let checkpoints = Self::open(path)?.verify();
        let checkpoints = checkpoints
            .with_context(|| format!("the archive {} is truncated or damaged; nothing was imported", path.display()))?;
        Ok((Self::open(path)?, checkpoints))
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        Ok(rmp_serde::from_read(&mut self.0)?)
    }

    fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        file.read_exact(&mut [0; MAGIC.len()])?;
        Ok(Self(BufReader::new(zstd::Decoder::new(file)?)))
    }

    fn verify(mut self) -> Result<u64> {
        let mut checkpoints = 0_u64;
        while let Some(record) = self.next()? {
            checkpoints = checkpoints.saturating_add(record.checkpoints.unwrap_or(0));
        }
        // Reading to the end is what makes zstd compare the checksum.
        ensure!(self.0.read(&mut [0])? == 0, "there is data after its end");
        Ok(checkpoints)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_truncation_and_every_flipped_byte_is_detected() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("archive");
        let mut writer = Writer::create(&path).unwrap();
        let thread = ThreadId::new("thread").unwrap();
        writer.write(&Record { thread, part: (0..=255).collect(), checkpoints: Some(3) }).unwrap();
        writer.finish().unwrap();
        assert_eq!(Reader::open_verified(&path).unwrap().1, 3);

        let whole = std::fs::read(&path).unwrap();
        for position in MAGIC.len()..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 0xff;
            for damaged in [&whole[..position], &flipped] {
                std::fs::write(&path, damaged).unwrap();
                assert!(Reader::open_verified(&path).is_err(), "damage at byte {position} passed");
            }
        }
    }
}
