//! Bytes as a difference from earlier bytes. Nothing here knows what they mean.
//!
//! `new = head + old[skip..][..prefix] + middle + the last suffix bytes of old`. The head is set apart because a
//! MessagePack list starts with its length, which an append changes. A long middle is compressed with the old middle
//! as its dictionary, so that trimming and scattered edits stay small too. A whole value is a difference from nothing.

use std::{borrow::Cow, cell::RefCell};

use serde::{Deserialize, Serialize};
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use super::codec::Raw;
use crate::api::error::{Error, Result};

/// No value or manifest that a request can hold is larger.
const LARGEST: usize = 256 << 20;
const SHORTEST_COMPRESSED: usize = 128;
/// Past this, zstd's fast matcher forgets the start of a dictionary.
const LONG_DICTIONARY: usize = 16 << 10;
const LEVEL: i32 = 1;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delta<'a> {
    /// The length of the new bytes.
    pub size: usize,
    /// The work of reading the chain that ends here, counted in bytes.
    pub cost: usize,
    #[serde(borrow)]
    head: Raw<'a>,
    skip: usize,
    prefix: usize,
    suffix: usize,
    compressed: bool,
    #[serde(borrow)]
    middle: Raw<'a>,
}

impl<'a> Delta<'a> {
    pub fn whole(new: &'a [u8]) -> Self {
        Self::between(&[], 0, new)
    }

    /// `None` if the chain would cost more to read than a few whole copies.
    pub fn continuing(old: &[u8], old_cost: usize, new: &'a [u8]) -> Option<Self> {
        let affordable = affordable(new);
        (old_cost < affordable && old.len() < affordable)
            .then(|| Self::between(old, old_cost, new))
            .filter(|delta| delta.cost <= affordable)
    }

    fn between(old: &[u8], old_cost: usize, new: &'a [u8]) -> Self {
        let skip = header_length(old);
        let (head, new_rest) = new.split_at(header_length(new));
        let old_rest = &old[skip..];
        let prefix = common_prefix(old_rest, new_rest);
        let suffix = common_suffix(&old_rest[prefix..], &new_rest[prefix..]);
        let middle = &new_rest[prefix..new_rest.len() - suffix];
        let packed = compress(&old_rest[prefix..old_rest.len() - suffix], middle);
        let compressed = packed.is_some();
        let stored = packed.map_or(Cow::Borrowed(middle), Cow::Owned);
        let cost = old_cost + 200 + stored.len() + (middle.len() + suffix) / 16;
        Self { size: new.len(), cost, head: head.into(), skip, prefix, suffix, compressed, middle: Raw(stored) }
    }

    /// Turns the old bytes into the new, in time that follows the change if it is near the end.
    pub fn apply(&self, bytes: &mut Vec<u8>) -> Result<()> {
        let misfit = || Error::corrupt("a difference does not fit its base");
        let start = self.skip.checked_add(self.prefix).ok_or_else(misfit)?;
        let end = bytes.len().checked_sub(self.suffix).filter(|end| start <= *end).ok_or_else(misfit)?;
        let length = self.size.checked_sub(self.head.len() + self.prefix + self.suffix);
        let length = length.filter(|_| self.size <= LARGEST).ok_or_else(misfit)?;
        let mut middle = Cow::Borrowed(&*self.middle);
        if self.compressed {
            let mut unpacked = Vec::with_capacity(length);
            let dictionary = as_content(&bytes[start..end]);
            DECOMPRESSOR
                .with_borrow_mut(|context| context.decompress_using_dict(&mut unpacked, &middle, dictionary))
                .map_err(|_| misfit())?;
            middle = unpacked.into();
        }
        if middle.len() != length {
            return Err(misfit());
        }
        replace(bytes, start, end, &middle);
        replace(bytes, 0, self.skip, &self.head);
        Ok(())
    }
}

fn affordable(new: &[u8]) -> usize {
    4 * new.len() + 2048
}

/// Looks for a few pieces of the new bytes in the old. A difference from unrelated bytes only lengthens the chain.
pub fn resembles(old: &[u8], new: &[u8]) -> bool {
    const PIECES: usize = 6;
    const PIECE_BYTES: usize = 24;
    let mut pieces =
        new.chunks(new.len().div_ceil(PIECES).max(8 + PIECE_BYTES)).filter_map(|part| part.get(8..8 + PIECE_BYTES));
    old.len() < affordable(new) && pieces.any(|piece| memchr::memmem::find(old, piece).is_some())
}

fn replace(bytes: &mut Vec<u8>, start: usize, end: usize, with: &[u8]) {
    if end - start == with.len() {
        bytes[start..end].copy_from_slice(with);
    } else {
        let tail = bytes[end..].to_vec();
        bytes.truncate(start);
        bytes.extend_from_slice(with);
        bytes.extend_from_slice(&tail);
    }
}

/// The length of a MessagePack header of a list, map, text or binary. Other formats lose nothing by it.
fn header_length(bytes: &[u8]) -> usize {
    let length = match bytes.first() {
        Some(0x80..=0xbf) => 1,
        Some(0xc4 | 0xd9) => 2,
        Some(0xc5 | 0xda | 0xdc | 0xde) => 3,
        Some(0xc6 | 0xdb | 0xdd | 0xdf) => 5,
        _ => 0,
    };
    bytes.len().min(length)
}

const BLOCK: usize = 256;

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let blocks = BLOCK * a.chunks_exact(BLOCK).zip(b.chunks_exact(BLOCK)).take_while(|(a, b)| a == b).count();
    blocks + a[blocks..].iter().zip(&b[blocks..]).take_while(|(a, b)| a == b).count()
}

fn common_suffix(a: &[u8], b: &[u8]) -> usize {
    let blocks = BLOCK * a.rchunks_exact(BLOCK).zip(b.rchunks_exact(BLOCK)).take_while(|(a, b)| a == b).count();
    blocks + a.iter().rev().zip(b.iter().rev()).skip(blocks).take_while(|(a, b)| a == b).count()
}

/// zstd would parse a dictionary that starts with its magic number.
fn as_content(dictionary: &[u8]) -> &[u8] {
    dictionary.strip_prefix(&[0x37]).filter(|rest| rest.starts_with(&[0xa4, 0x30, 0xec])).unwrap_or(dictionary)
}

fn compress(dictionary: &[u8], bytes: &[u8]) -> Option<Vec<u8>> {
    if bytes.len() < SHORTEST_COMPRESSED {
        return None;
    }
    let dictionary = as_content(dictionary);
    let mut packed = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    if dictionary.len() < LONG_DICTIONARY {
        COMPRESSOR
            .with_borrow_mut(|context| context.compress_using_dict(&mut packed, bytes, dictionary, LEVEL))
            .ok()?;
    } else {
        let mut context = CCtx::create();
        let window = CParameter::WindowLog((dictionary.len() + bytes.len()).ilog2() + 1);
        for parameter in [CParameter::CompressionLevel(LEVEL), CParameter::EnableLongDistanceMatching(true), window] {
            context.set_parameter(parameter).ok()?;
        }
        context.ref_prefix(dictionary).ok()?;
        context.compress2(&mut packed, bytes).ok()?;
    }
    (packed.len() < bytes.len()).then_some(packed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(dice: &mut fastrand::Rng, length: usize) -> Vec<u8> {
        std::iter::repeat_with(|| dice.u8(..)).take(length).collect()
    }

    fn stored_length(old: &[u8], new: &[u8]) -> usize {
        let delta = Delta::between(old, 0, new);
        let mut bytes = old.to_vec();
        delta.apply(&mut bytes).unwrap();
        assert_eq!(bytes, new);
        delta.middle.len()
    }

    #[test]
    fn any_edit_reads_back() {
        let mut dice = fastrand::Rng::with_seed(2);
        let mut old = Vec::new();
        for _ in 0..2000 {
            let mut new = old.clone();
            for _ in 0..dice.usize(..3) {
                let start = dice.usize(..=new.len()) * dice.usize(..2);
                let end = dice.usize(start..=new.len());
                let length = dice.usize(..200);
                new.splice(start..end, noise(&mut dice, length).repeat(dice.usize(1..4)));
            }
            stored_length(&old, &new);
            old = new;
        }
    }

    #[test]
    fn appending_trimming_and_editing_cost_only_what_is_new() {
        let mut dice = fastrand::Rng::with_seed(3);
        for size in [4_000, 60_000, 3_000_000] {
            let (items, more) = (noise(&mut dice, size), noise(&mut dice, 500));
            let old = [&[0x9f], &items[..]].concat();
            assert_eq!(stored_length(&old, &[&[0xdc, 0, 16], &items[..], &more].concat()), 500);
            let trimmed = [&[0x9f], &items[700..], &more].concat();
            let edited = [&[0x9f], &items[..900], &more[..250], &items[1000..], &more[250..]].concat();
            for new in [trimmed, edited] {
                assert!(stored_length(&old, &new) < 1200, "{size}");
            }
        }
    }

    #[test]
    fn a_base_that_looks_like_a_zstd_dictionary_is_just_bytes() {
        let old = [&[0x37, 0xa4, 0x30, 0xec], &[7; 300][..], &[1]].concat();
        assert!(stored_length(&old, &[7; 300]) < 50);
    }
}
