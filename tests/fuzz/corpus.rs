//! Starts a target's corpus.

use std::{env, fs, path::PathBuf};

/// Writes the seeds into the corpus, which is the first folder among libFuzzer's arguments. A replay has none.
pub fn sow(seeds: &[Vec<u8>]) {
    let Some(corpus) = env::args_os().skip(1).map(PathBuf::from).find(|path| path.is_dir()) else { return };
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).expect("the corpus is writable");
    }
}
