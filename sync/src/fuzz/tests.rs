//! A short, repeatable stand-in for the fuzzer: the same entry points and seeds, with blind mutations.

use std::panic::catch_unwind;

use fastrand::Rng;

use super::{seeds, subject::Subject};
use crate::api::batch::{Operation, decode};

/// The largest and the smallest numbers of postcard and MessagePack.
const EXTREMES: [&[u8]; 4] = [
    b"\0",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"\xd3\x7f\xff\xff\xff\xff\xff\xff\xff",
    b"\xd3\x80\0\0\0\0\0\0\0",
];

fn mutate(dice: &mut Rng, input: &mut Vec<u8>, donor: &[u8]) {
    let at = dice.usize(..input.len());
    match dice.u8(..8) {
        0..3 => input[at] ^= 1 << dice.u8(..8),
        3..5 => input[at] = input[at].wrapping_add_signed(dice.i8(-2..=2)),
        5 => input[at] = dice.u8(..),
        6 => drop(input.splice(at..=at, EXTREMES[dice.usize(..EXTREMES.len())].iter().copied())),
        _ => {
            let (from, end) = (dice.usize(..donor.len()), input.len().min(at + dice.usize(..16)));
            input.splice(at..end, donor[from..].iter().copied().take(dice.usize(1..16)));
        }
    }
}

fn survives(target: fn(&[u8]) -> bool, seeds: &[Vec<u8>], rounds: usize) {
    assert!(seeds.iter().all(|seed| target(seed)), "a seed does not get past the decoder");
    let (mut dice, mut decoded) = (Rng::with_seed(1), 0);
    for seed in seeds.iter().cycle().take(rounds) {
        let mut input = seed.clone();
        for _ in 0..dice.usize(1..4) {
            let donor = &seeds[dice.usize(..seeds.len())];
            mutate(&mut dice, &mut input, donor);
        }
        let outcome = catch_unwind(|| target(&input));
        decoded += usize::from(outcome.unwrap_or_else(|_| panic!("the input was {}", hex::encode(&input))));
    }
    assert!((rounds / 10..rounds).contains(&decoded), "{decoded} of {rounds} mutations got past the decoder");
}

#[test]
fn mutated_batches_are_refused_or_read_back() {
    survives(super::batch, &seeds::batch(), 1_000);
}

#[test]
fn mutated_values_are_opaque_or_json() {
    survives(super::render, &seeds::render(), 20_000);
}

#[test]
fn mutated_commits_fail_only_with_errors() {
    survives(super::commit, &seeds::commit(), 4_000);
}

#[test]
fn every_write_in_the_seeds_takes_effect() {
    use Operation::{Delete, DeleteForRuns, Prune, Put, PutWrites};
    for (number, request) in seeds::batch().iter().enumerate() {
        let mut subject = Subject::blank();
        for (position, operation) in decode(request).unwrap().into_iter().map(Result::unwrap).enumerate() {
            let writes = matches!(operation, Put(_) | PutWrites(_) | Delete(_) | DeleteForRuns(_) | Prune(_));
            assert_eq!(subject.perform(operation).is_some(), writes, "operation {position} of seed {number}");
        }
    }
}
