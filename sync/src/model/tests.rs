//! Property tests of the rules, on random histories.

use std::collections::BTreeMap;

use bytes::Bytes;
use fastrand::Rng;
use indexmap::IndexMap;

use super::{
    Halt, Need, Step,
    codec::{decode, encode},
    commit::{Commit, Head, Summary},
    put::validate,
    record::Record,
    thread::Thread,
};
use crate::api::{
    batch::{Blob, Put, Version},
    names::{Namespace, ThreadId},
};

type State = IndexMap<String, Blob>;

/// A thread, every commit of it, and what each checkpoint has to read back as.
struct History {
    dice: Rng,
    thread: Thread,
    commits: Vec<Vec<u8>>,
    states: BTreeMap<String, (State, IndexMap<String, Version>)>,
    clock: i64,
}

fn name() -> ThreadId {
    ThreadId::new("t").unwrap()
}

fn blank() -> Thread {
    Thread::whole(Head::default(), Summary::new(Namespace::new("n").unwrap(), Some(name())))
}

fn read(thread: &Thread, id: Option<&str>) -> Step<Option<State>> {
    thread.locate("", id)?.map(|found| Ok(thread.tuple(&name(), &found)?.0.values)).transpose()
}

impl History {
    fn new(seed: u64) -> Self {
        Self { dice: Rng::with_seed(seed), thread: blank(), commits: Vec::new(), states: BTreeMap::new(), clock: 0 }
    }

    fn noise(&mut self, length: usize) -> Vec<u8> {
        std::iter::repeat_with(|| self.dice.u8(..)).take(length).collect()
    }

    fn commit(&mut self) {
        let commit = self.thread.propose(None);
        self.thread.accept(commit.head);
        self.commits.push(encode(&commit));
    }

    /// Continues a checkpoint with one channel changed.
    fn put(&mut self, parent: Option<String>, channel: &str, edit: impl FnOnce(&mut Vec<u8>)) {
        self.clock += 1;
        let (mut state, mut versions) = parent.as_ref().map(|parent| self.states[parent].clone()).unwrap_or_default();
        let mut bytes = state.get(channel).map(|blob| blob.1.to_vec()).unwrap_or_default();
        edit(&mut bytes);
        state.insert(channel.to_owned(), Blob("bytes".to_owned(), bytes.into()));
        versions.insert(channel.to_owned(), Version::Integer(self.clock));
        let put = Put {
            thread: name(),
            ns: String::new(),
            id: format!("{:08}", self.clock),
            parent,
            v: 4,
            ts: String::new(),
            body: Blob::plain("{}"),
            metadata: Blob::plain(r#"{"source":"loop"}"#),
            versions: versions.clone(),
            values: IndexMap::from([(channel.to_owned(), Some(state[channel].clone()))]),
            transcripts: IndexMap::new(),
            whole: false,
            fork: false,
            import: false,
        };
        self.thread.put(&put, &validate(&put).unwrap(), None).unwrap();
        self.states.insert(put.id, (state, versions));
        self.commit();
    }

    fn latest(&self) -> Option<String> {
        self.states.keys().next_back().cloned()
    }

    fn random_step(&mut self) {
        if self.dice.u32(..60) == 0 {
            let keep = self.dice.usize(1..40);
            self.thread.prune(keep).unwrap();
            while self.states.len() > keep {
                self.states.pop_first();
            }
            return self.commit();
        }
        let forks = self.dice.u32(..10) == 0;
        let parent = if forks { self.dice.choice(self.states.keys()).cloned() } else { self.latest() };
        let (length, mut dice) = (self.dice.usize(..1500), self.dice.fork());
        let (new, channel) = (self.noise(length), ["a", "b", "c"][self.dice.usize(..3)]);
        let other = parent.as_ref().and_then(|parent| self.dice.choice(self.states[parent].0.values()));
        let other = other.map(|blob| blob.1.to_vec()).unwrap_or_default();
        self.put(parent, channel, |bytes| {
            let at = dice.usize(..=bytes.len());
            match dice.u32(..10) {
                0 => drop(bytes.drain(..at)),
                1 => drop(bytes.splice(at..bytes.len().min(at + 200), new)),
                2 => bytes.truncate(at),
                3 => *bytes = other,
                4 => *bytes = [new, other].concat(),
                _ => bytes.extend(new),
            }
        });
    }
}

/// Meets a need as SQL would, with as little as it may.
fn load(whole: &Thread, need: Need) -> (Need, Vec<Record>) {
    let records = whole.records.values();
    match need {
        Need::Keys { low, high } => {
            let keys = records.clone().map(|record| &record.lookup).filter(|key| (&low..&high).contains(key));
            let low: Bytes = keys.max().unwrap_or(&low).clone();
            let found = records.filter(|record| (&low..&high).contains(&&record.lookup)).cloned().collect();
            (Need::Keys { low, high }, found)
        }
        Need::Span { from, .. } => {
            (Need::Span { from, to: from + 1 }, whole.records.get(&from).into_iter().cloned().collect())
        }
        Need::Records(ref seqs) => (need.clone(), seqs.iter().map(|seq| whole.records[seq].clone()).collect()),
        Need::Whole => (need, records.cloned().collect()),
    }
}

#[test]
fn every_checkpoint_reads_back_after_edits_forks_and_prunes() {
    for seed in 0..8 {
        let mut history = History::new(seed);
        (0..300).for_each(|_| history.random_step());
        let mut replayed = blank();
        history.commits.iter().for_each(|commit| replayed.apply(decode::<Commit>(commit).unwrap()).unwrap());
        let mut partial = replayed.shrunk().unwrap();
        assert_eq!(read(&partial, None).unwrap().as_ref(), Some(&history.states[&history.latest().unwrap()].0));

        for id in (1..=history.clock).map(|id| format!("{id:08}")) {
            let expected = history.states.get(&id).map(|(state, _)| state);
            assert_eq!(read(&history.thread, Some(&id)).unwrap().as_ref(), expected, "seed {seed}");
            assert_eq!(read(&replayed, Some(&id)).unwrap().as_ref(), expected, "seed {seed}");
            while let Err(Halt::Need(need)) = read(&partial, Some(&id)) {
                let (met, records) = load(&replayed, need);
                partial.supply(met, records).unwrap();
            }
            assert_eq!(read(&partial, Some(&id)).unwrap().as_ref(), expected, "seed {seed}");
        }
    }
}

#[test]
fn a_growing_list_is_stored_once_and_a_prune_frees_the_rest() {
    let mut history = History::new(0);
    for _ in 0..400 {
        let message = history.noise(1_000);
        history.put(history.latest(), "messages", |bytes| bytes.extend(message));
    }
    assert!(history.thread.summary.bytes < 440_000, "{}", history.thread.summary.bytes);
    history.put(history.latest(), "messages", |bytes| bytes.truncate(1_000));
    history.thread.prune(1).unwrap();
    assert!(history.thread.summary.bytes < 1_200, "{}", history.thread.summary.bytes);
}

#[test]
fn a_value_that_moves_between_channels_is_stored_once_and_outlives_its_first() {
    let mut history = History::new(0);
    let (text, secret) = (history.noise(5_000), history.noise(64));
    history.put(None, "input", |bytes| *bytes = [&text[..], &secret].concat());
    history.put(history.latest(), "same", |bytes| *bytes = [&text[..], &secret].concat());
    history.put(history.latest(), "wrapped", |bytes| *bytes = [b"[", &text[..], b"]"].concat());
    assert!(history.thread.summary.bytes < 5_600, "{}", history.thread.summary.bytes);

    ["input", "same"].into_iter().for_each(|channel| history.put(history.latest(), channel, Vec::clear));
    history.thread.prune(1).unwrap();
    assert_eq!(read(&history.thread, None).unwrap().unwrap(), history.states[&history.latest().unwrap()].0);
    let stored = encode(&history.thread.image().unwrap());
    assert!(memchr::memmem::find(&stored, &secret).is_none());
}

#[test]
fn what_resuming_needs_does_not_grow_with_the_history() {
    let mut history = History::new(0);
    let mut sizes = Vec::new();
    for _ in 0..3 {
        for _ in 0..1_000 {
            let value = history.noise(300);
            history.put(history.latest(), "a", |bytes| *bytes = value);
        }
        sizes.push(encode(&history.thread.image().unwrap()).len());
    }
    assert!(sizes.iter().all(|size| *size < 8_000), "{sizes:?}");
}

#[test]
fn an_undone_draft_leaves_no_trace() {
    let mut history = History::new(0);
    (0..20).for_each(|_| history.random_step());
    let before = encode(&history.thread.image().unwrap());
    let new = serde_json::from_str(&format!(r#"{{"values":{{"a":"{}"}},"metadata":{{"by":"x"}}}}"#, "x".repeat(500)));
    let mut post = super::post::Post::new(name(), "child".to_owned(), new.unwrap(), Default::default()).unwrap();
    history.thread.post(&mut post, None).unwrap();
    assert!(history.thread.undo());
    assert_eq!(encode(&history.thread.image().unwrap()), before);
    assert!(history.thread.locate("child", None).unwrap().is_none());
}

#[test]
fn a_post_to_an_unread_thread_loads_a_bounded_part_of_it() {
    let mut history = History::new(0);
    // These ids sort above a generated one.
    history.clock = 90_000_000;
    (0..50).for_each(|_| history.put(history.latest(), "a", |bytes| bytes.push(1)));
    let mut thread = Thread::from_image(history.thread.bare_image()).unwrap();
    let new = serde_json::from_str(r#"{"values":{"b":1}}"#).unwrap();
    let mut post = super::post::Post::new(name(), String::new(), new, Default::default()).unwrap();
    for _ in 0..120 {
        let Err(Halt::Need(need)) = thread.post(&mut post, None) else { break };
        let (met, records) = load(&history.thread, need);
        thread.supply(met, records).unwrap();
    }
    assert_eq!(read(&thread, None).unwrap().unwrap().len(), 2);
}
