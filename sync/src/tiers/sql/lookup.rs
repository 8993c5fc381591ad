//! Lookup keys as SQL holds them. LangGraph's checkpoint ids are UUIDs, and each is in a row and two indexes, so a
//! UUID is stored as its 16 bytes. Any other id follows the bytes of the greatest UUID below it, which keeps the order.

use std::borrow::Cow;

use bytes::Bytes;

use crate::model::{
    codec::{parse_uuid, uuid_text},
    record::Kind,
};

const CHECKPOINT: u8 = Kind::Checkpoint as u8;
/// Stands for `CHECKPOINT` before an id that sorts below every UUID.
const BELOW_UUIDS: u8 = CHECKPOINT - 1;

pub fn pack(lookup: &[u8]) -> Cow<'_, [u8]> {
    let [CHECKPOINT, id @ ..] = lookup else { return lookup.into() };
    if let Some(uuid) = parse_uuid(id) {
        return [&[CHECKPOINT], &uuid.as_bytes()[..]].concat().into();
    }
    if id < &uuid_text(0)[..] {
        return [&[BELOW_UUIDS], id].concat().into();
    }
    let raise = |floor: u128, bit: u32| {
        Some(floor | 1_u128 << bit).filter(|higher| &uuid_text(*higher)[..] < id).unwrap_or(floor)
    };
    [&[CHECKPOINT], &(0..u128::BITS).rev().fold(0, raise).to_be_bytes()[..], id].concat().into()
}

pub fn unpack(stored: &[u8]) -> Bytes {
    match stored {
        [BELOW_UUIDS, id @ ..] => Kind::Checkpoint.key(id),
        [CHECKPOINT, rest @ ..] if let Some((uuid, id)) = rest.split_first_chunk() => match id {
            [] => Kind::Checkpoint.key(&uuid_text(u128::from_be_bytes(*uuid))),
            id => Kind::Checkpoint.key(id),
        },
        other => Bytes::copy_from_slice(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_key_reads_back_and_keeps_its_order() {
        let mut dice = fastrand::Rng::with_seed(4);
        let mut keys: Vec<Bytes> = ["", "c", "d", "l1", "c0", "c-", "cz", "c\0"].map(Bytes::from).into();
        for uuid in [0, 1, u128::MAX, dice.u128(..), dice.u128(..)] {
            let id = uuid_text(uuid);
            assert_eq!(pack(&Kind::Checkpoint.key(&id)).len(), 17);
            keys.extend(
                [id.to_vec(), id.to_ascii_uppercase(), [&id[..], &[0]].concat()].map(|id| Kind::Checkpoint.key(&id)),
            );
            for _ in 0..100 {
                let mut id = id[..dice.usize(1..=id.len())].to_vec();
                let at = dice.usize(..id.len());
                id[at] = dice.choice(*b"-09:afg\xff").unwrap();
                keys.push(Kind::Checkpoint.key(&id));
            }
        }
        keys.sort();
        keys.dedup();
        assert!(keys.iter().all(|key| unpack(&pack(key)) == key));
        assert!(keys.iter().map(|key| pack(key)).is_sorted_by(|a, b| a < b));
    }
}
