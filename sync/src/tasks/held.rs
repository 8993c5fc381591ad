//! This gateway's copy of a thread. It is only a guess until a tier confirms its head.

use std::time::Duration;

use bytes::Bytes;

use crate::{
    api::{
        error::{Error, Result},
        events::Change,
    },
    epoch::control::{Era, Phase},
    model::{
        commit::{Commit, Head, Image, Position, Summary},
        key::Key,
        thread::Thread,
    },
    tiers::{redis::frame::Frame, sql::Looked},
};

/// A log gets a new image once its commits since the last one are this much more than four images. The log of
/// a chat, which is about three times its image, is thus left whole.
const LOG_SLACK_BYTES: usize = 256 << 10;
const LONGEST_UNCUT_BYTES: usize = 128 << 20;
/// A log this long is cut even if what resuming needs is not at hand.
const OVERDUE_LOG_BYTES: usize = 16 << 20;

pub struct Held {
    pub thread: Thread,
    pub era: Era,
    /// False for the guess that the thread does not exist.
    pub is_from_tier: bool,
    /// Where its head's frame ended in Redis.
    pub offset: usize,
    image_bytes: usize,
    bytes_since_image: usize,
    /// Its weight after history was last dropped from it.
    shrunk_to: Option<usize>,
}

/// What an actor puts to a tier.
pub struct Proposal {
    pub key: Key,
    /// `None` to only confirm the head.
    pub commit: Option<Commit>,
    /// How many writes it holds, and after how many or how long the namespace is to be synced.
    pub writes: usize,
    pub batch_size: usize,
    pub flush: Duration,
    /// False if only searches and exports want the thread.
    pub is_use: bool,
    pub hint: Option<Change>,
}

/// Each holds the thread's first record that SQL lacks.
pub enum Verdict {
    Accepted(Option<Position>),
    /// The thread was at another commit. The copy is now there, and nothing was written.
    Moved(Option<Position>),
    /// The copy is of no use. Start over.
    Stale,
}

impl Held {
    pub fn blank(era: Era, summary: Summary) -> Self {
        let thread = Thread::whole(Head::default(), summary);
        Self { thread, era, is_from_tier: false, offset: 0, image_bytes: 0, bytes_since_image: 0, shrunk_to: None }
    }

    /// Starts over from this thread.
    pub fn replace(&mut self, thread: Thread) {
        *self = Self { thread, is_from_tier: true, ..Self::blank(self.era, self.thread.summary.clone()) };
    }

    /// Takes what SQL said of it. False if that cannot be applied to this copy.
    pub fn take_look(&mut self, looked: Looked) -> Result<bool> {
        let is_usable = self.thread.undo();
        match looked {
            Looked::Loaded(thread) => self.replace(*thread),
            Looked::Grown(head, summary, records) if is_usable => {
                let previous = self.thread.head.id;
                self.thread.apply(Commit {
                    head,
                    previous,
                    summary: *summary,
                    wipe: false,
                    removed: vec![],
                    records,
                })?;
            }
            Looked::Current if is_usable => self.is_from_tier = true,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Takes the frames after its head, or a whole log. False if they cannot be applied to this copy.
    pub fn take_frames(&mut self, bytes: &Bytes, whole: bool, blank: &Summary) -> Result<bool> {
        let frames = Frame::split(bytes)?;
        let mut known = 0;
        if whole {
            let image = frames.first().ok_or_else(|| Error::corrupt("a log is empty"))?.decode_image()?;
            known = usize::from(image.is_some());
            self.replace(image.map_or_else(|| Ok(Thread::whole(Head::default(), blank.clone())), Thread::from_image)?);
        } else if !self.thread.undo() {
            return Ok(false);
        }
        for (position, frame) in frames.iter().enumerate() {
            if position >= known {
                self.thread.apply(frame.decode_commit()?)?;
            }
            self.count(frame);
        }
        Ok(true)
    }

    /// Notes a frame that was added to its log.
    pub fn count(&mut self, frame: &Frame) {
        self.offset += frame.span.len();
        self.bytes_since_image += frame.span.len();
        if !frame.image.is_empty() {
            (self.image_bytes, self.bytes_since_image) = (frame.image.len(), 0);
        }
    }

    fn wants_image(&self) -> bool {
        self.bytes_since_image > (LOG_SLACK_BYTES + 4 * self.image_bytes).min(LONGEST_UNCUT_BYTES)
    }

    /// The frame of a proposed commit. One that removes records has an image, so that its sync drops what held them.
    pub fn frame_of(&mut self, commit: &Commit) -> (Bytes, Frame) {
        let mut image = None;
        if commit.is_destructive() || self.wants_image() {
            let is_overdue = self.bytes_since_image > OVERDUE_LOG_BYTES;
            image = self.thread.image().ok().or_else(|| is_overdue.then(|| self.thread.bare_image()));
            self.image_bytes = image.as_ref().map_or(self.image_bytes, Image::bytes);
        }
        // A log that has grown along with the state has nothing to drop yet.
        let image = image.filter(|_| commit.is_destructive() || self.wants_image());
        let image = image.map(|image| Image { head: commit.head, ..image });
        Frame::build(commit.head, &commit.summary, Some(commit), image.as_ref())
    }

    /// If not, the thread is read anew. An image is made from more than a shrunk copy has.
    pub fn is_fit_for(&self, era: Era) -> bool {
        self.era == era && !(self.shrunk_to.is_some() && self.wants_image())
    }

    /// If not, the thread is read anew. What a shrunk copy has dropped may be only in Redis.
    pub fn can_load_from_sql(&self) -> bool {
        self.shrunk_to.is_none() || self.era.phase != Phase::Hot
    }

    /// Drops its history if it has grown by a quarter since that was last done, and gives the copy that held it.
    pub fn shrink(&mut self) -> Option<Thread> {
        if self.shrunk_to.is_some_and(|weight| self.thread.weight() < weight + weight / 4) {
            return None;
        }
        let shrunk = self.thread.shrunk()?;
        self.shrunk_to = Some(shrunk.weight());
        Some(std::mem::replace(&mut self.thread, shrunk))
    }
}
