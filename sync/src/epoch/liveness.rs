//! Tells which members have fallen silent, with no shared clock, and which are known to be dead.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use rustix::{io::Errno, process};

use super::{
    control::{Control, Member},
    protocol::Outlook,
};

const SILENCE: Duration = Duration::from_secs(3);
/// After a read that took this long, a member cannot tell others' silence from its own.
const SLOWEST_READ: Duration = Duration::from_secs(2);

pub struct Liveness {
    me: Member,
    /// Each member's count of beats, and since when it has had that count.
    beats: HashMap<u64, (u64, Instant)>,
}

impl Liveness {
    pub fn new(seat: &str, address: Option<u64>) -> Self {
        let host = gethostname::gethostname().to_string_lossy().into_owned();
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        let me = Member {
            seat: format!("{host} {seat}"),
            process_space: format!("{host} {} {}", boot.trim(), namespace.display()),
            pid: std::process::id(),
            address,
            ..Member::default()
        };
        Self { me, beats: HashMap::new() }
    }

    pub fn me(&self) -> Member {
        self.me.clone()
    }

    /// `began` is when the read of `beats` began.
    pub fn outlook(&mut self, id: u64, control: &Control, beats: &HashMap<u64, u64>, began: Instant) -> Outlook {
        let now = Instant::now();
        if now - began > SLOWEST_READ {
            self.forget();
        }
        self.beats.retain(|member, _| control.members.contains_key(member));
        let mut outlook = Outlook { id, silent: Vec::new(), gone: Vec::new() };
        for (other, member) in control.members.iter().filter(|(other, _)| **other != id) {
            let count = beats.get(other).copied().unwrap_or(0);
            let seen = self.beats.entry(*other).or_insert((count, now));
            if seen.0 != count {
                *seen = (count, now);
            }
            let is_silent = began.saturating_duration_since(seen.1) > SILENCE;
            let is_gone = self.has_exited(member) || (is_silent && member.seat == self.me.seat);
            outlook.silent.extend((is_silent || is_gone).then_some(other));
            outlook.gone.extend(is_gone.then_some(other));
        }
        outlook
    }

    /// For when SQL could not be read: others could not beat either.
    pub fn forget(&mut self) {
        self.beats.clear();
    }

    fn has_exited(&self, member: &Member) -> bool {
        let pid = process::Pid::from_raw(member.pid as i32);
        member.process_space == self.me.process_space
            && pid.is_some_and(|pid| process::test_kill_process(pid) == Err(Errno::SRCH))
    }
}
