//! The progress bar, the threads that failed, and the closing line.

use std::{cell::Cell, fmt::Display, time::Duration};

use anyhow::{Result, ensure};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

pub struct Report {
    bar: ProgressBar,
    threads: Cell<u64>,
    checkpoints: Cell<u64>,
    failures: Cell<u64>,
}

/// `1 thread`, `1,200 threads`
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

impl Report {
    pub fn new(checkpoints: u64) -> Result<Self> {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} checkpoints, {eta} left")?;
        let bar = ProgressBar::new(checkpoints).with_style(style).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(250));
        Ok(Self { bar, threads: Cell::new(0), checkpoints: Cell::new(0), failures: Cell::new(0) })
    }

    pub fn advance(&self, checkpoints: u64) {
        self.bar.inc(checkpoints);
    }

    pub fn retreat(&self, checkpoints: u64) {
        self.bar.dec(checkpoints);
    }

    pub fn moved(&self, checkpoints: u64) {
        self.threads.update(|count| count + 1);
        self.checkpoints.update(|count| count + checkpoints);
    }

    pub fn failed(&self, thread: &str, cause: impl Display) {
        self.failures.update(|count| count + 1);
        self.bar.suspend(|| eprintln!("thread {thread:?}: {cause:#}"));
    }

    /// Prints what moved and the `notes`, and fails if any thread did.
    pub fn finish(self, verb: &str, notes: &[String]) -> Result<()> {
        self.bar.finish_and_clear();
        let (threads, checkpoints) = (self.threads.get(), self.checkpoints.get());
        let seconds = self.bar.elapsed().as_secs_f64();
        println!(
            "{verb} {} with {} in {seconds:.1} s.",
            counted(threads, "thread"),
            counted(checkpoints, "checkpoint")
        );
        notes.iter().for_each(|note| println!("{note}"));
        let failures = self.failures.get();
        ensure!(failures == 0, "{} failed; the causes are above", counted(failures, "thread"));
        Ok(())
    }
}
