//! Reads and writes threads' frames. Each call takes many threads of one partition.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};

use super::{
    Redis,
    link::{Lane, script},
};
use crate::{
    model::{
        commit::Position,
        key::{Key, Scope},
    },
    tiers::Tiered,
};

/// How much one turn of the sync takes, besides its last thread.
pub const SYNC_BYTES: usize = 8 << 20;

script!(EXCHANGE, "", include_str!("scripts/exchange.lua"));
script!(INSTALL, "", include_str!("scripts/install.lua"));
script!(UNSYNCED, "no-writes", include_str!("scripts/unsynced.lua"));
script!(TRIM, "allow-oom", include_str!("scripts/trim.lua"));
script!(
    QUEUE,
    "no-writes",
    "if ARGV[1] ~= '' then admit() end return redis.call('HSCAN', marker, ARGV[2], 'COUNT', 1000)"
);

pub struct Exchange {
    pub key: Key,
    pub scope: Scope,
    /// The id of the caller's head, and where its frame ended.
    pub head: u64,
    pub offset: usize,
    /// Empty to only confirm the head.
    pub frame: Bytes,
    /// The first record that the frame adds.
    pub position: Position,
    pub renews_ttl: bool,
    /// What to publish about it.
    pub hint: Vec<u8>,
}

/// `unsynced` is the thread's first record that SQL lacks.
pub enum News {
    /// `length` is the log's, if a frame was added.
    Current { length: usize, unsynced: Option<Position> },
    /// The frames after the caller's head, or with `whole` all of them. Nothing was added.
    Moved { frames: Bytes, whole: bool, unsynced: Option<Position> },
    /// SQL has all of the thread. Read it, and install it with this token.
    Cold { token: Bytes },
    /// The log takes no more until it is synced. Nothing was added.
    Full,
}

pub struct Install {
    pub key: Key,
    pub token: Bytes,
    pub ttl_seconds: u32,
    pub frame: Bytes,
}

pub enum Unsynced {
    Nothing,
    Frames {
        offset: usize,
        bytes: Bytes,
    },
    /// This read is full.
    Later,
    /// Redis has evicted the thread.
    Lost,
}

pub struct Trim {
    pub key: Key,
    pub scope: Scope,
    /// The frames that SQL was given, the last one's commit, and the first record after it.
    pub span: Range<usize>,
    pub head: u64,
    pub position: Position,
    /// Where the last of those frames with an image starts, or 0.
    pub cut: usize,
    pub ttl_seconds: u32,
}

/// The start of an unsynced thread's entry in the marker.
fn put_mark(bytes: &mut Vec<u8>, scope: Scope, position: Position) {
    bytes.put_i64(scope.0);
    bytes.put_u64(position.life);
    bytes.put_u64(position.seq);
}

fn read_mark(mut entry: &[u8]) -> Option<(Scope, Position)> {
    let scope = Scope(entry.try_get_i64().ok()?);
    Some((scope, Position { life: entry.try_get_u64().ok()?, seq: entry.try_get_u64().ok()? }))
}

impl Redis {
    pub async fn exchange(&self, partition: usize, requests: &[Exchange]) -> Tiered<Vec<News>> {
        let mut hints: Vec<u8> = requests.iter().flat_map(|request| &request.hint).copied().collect();
        if !hints.is_empty() {
            hints.splice(..0, self.signature());
        }
        let mut call = self.prepare(&EXCHANGE, partition).key(self.filter_key(partition));
        call = call.arg(self.channel.as_bytes()).arg(hints);
        for request in requests {
            let mut packed = Vec::with_capacity(56);
            packed.put_u64(request.head);
            packed.put_u32(request.offset as u32);
            packed.put_slice(self.bits_of(&request.key).as_flattened());
            packed.put_u8(request.renews_ttl.into());
            packed.put_u64(fastrand::u64(..));
            put_mark(&mut packed, request.scope, request.position);
            call = call.key(self.thread_key(&request.key)).arg(packed).arg(&request.frame[..]);
        }
        let answers: Vec<(u8, usize, Vec<u8>, Vec<u8>)> = self.run(Lane::Requests, call).await?;
        let news = answers.into_iter().map(|(kind, length, entry, bytes)| {
            let unsynced = read_mark(&entry).map(|(_, position)| position);
            match kind {
                0 => News::Current { length, unsynced },
                1 | 2 => News::Moved { frames: bytes.into(), whole: kind == 2, unsynced },
                3 => News::Cold { token: bytes.into() },
                _ => News::Full,
            }
        });
        Ok(news.collect())
    }

    /// What this member's published hints start with.
    pub fn signature(&self) -> Vec<u8> {
        [self.member.as_bytes(), b"\n"].concat()
    }

    pub async fn install(&self, partition: usize, requests: &[Install]) -> Tiered<Vec<bool>> {
        let call = requests.iter().fold(self.prepare(&INSTALL, partition), |call, request| {
            call.key(self.thread_key(&request.key))
                .arg(&request.token[..])
                .text(request.ttl_seconds)
                .arg(&request.frame[..])
        });
        self.run(Lane::Requests, call).await
    }

    pub async fn unsynced(&self, partition: usize, keys: &[Key]) -> Tiered<Vec<Unsynced>> {
        let call = self.prepare(&UNSYNCED, partition).text(SYNC_BYTES / self.partitions());
        let call = keys.iter().fold(call, |call, key| call.key(self.thread_key(key)));
        let answers: Vec<(i64, Vec<u8>)> = self.run(Lane::Sync, call).await?;
        let unsynced = answers.into_iter().map(|(offset, bytes)| match offset {
            -1 => Unsynced::Nothing,
            -2 => Unsynced::Later,
            ..0 => Unsynced::Lost,
            _ => Unsynced::Frames { offset: offset as usize, bytes: bytes.into() },
        });
        Ok(unsynced.collect())
    }

    /// False for a thread whose log is not as the request says: read it.
    pub async fn trim(&self, partition: usize, requests: impl Iterator<Item = &Trim>) -> Tiered<Vec<bool>> {
        let call = requests.fold(self.prepare(&TRIM, partition), |call, request| {
            let mut packed = Vec::with_capacity(48);
            packed.put_u32(request.span.start as u32);
            packed.put_u32(request.span.end as u32);
            packed.put_u64(request.head);
            packed.put_u32(request.cut as u32);
            packed.put_u32(request.ttl_seconds);
            put_mark(&mut packed, request.scope, request.position);
            call.key(self.thread_key(&request.key)).arg(packed)
        });
        self.run(Lane::Sync, call).await
    }

    /// At least every thread that was unsynced when the call began, in one namespace or in all.
    pub async fn queue(&self, partition: usize, scope: Option<Scope>) -> Tiered<Vec<Key>> {
        let (mut keys, mut cursor) = (Vec::new(), 0_u64);
        loop {
            let fields: Vec<(Vec<u8>, Vec<u8>)>;
            (cursor, fields) = self.run(Lane::Sync, self.prepare(&QUEUE, partition).text(cursor)).await?;
            for (field, entry) in fields {
                let mut key = Key([0; 16]);
                if hex::decode_to_slice(field, &mut key.0).is_ok()
                    && read_mark(&entry).is_some_and(|(own, _)| scope.is_none_or(|scope| scope == own))
                {
                    keys.push(key);
                }
            }
            if cursor == 0 {
                keys.sort_unstable();
                keys.dedup();
                return Ok(keys);
            }
        }
    }
}
