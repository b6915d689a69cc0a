//! Where a run's time goes, for `--timings`. None of it reaches the dataset.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::sync::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    /// A whole pass, from its first piece of work to its last. It is only in the timeline.
    Pass,
    Read,
    /// Reading the source with this number. Small and compressed files are read side by side.
    ReadAhead(usize),
    /// Reading the extents of one file, and unpacking its frames and pages, on any thread.
    Unpack,
    /// Of inputs and shards.
    Checksum,
    Scan,
    LookUp,
    Link,
    Count,
    Prune,
    Restore,
    Emit,
    Route,
    Encode,
    /// Writing to the shards of this bucket. Buckets do so side by side.
    Append(u32),
    SpellVocabulary,
    AppendVocabulary,
}

impl Step {
    fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Read => "read",
            Self::ReadAhead(_) => "read_ahead",
            Self::Unpack => "unpack",
            Self::Checksum => "checksum",
            Self::Scan => "scan",
            Self::LookUp => "look_up",
            Self::Link => "link",
            Self::Count => "count",
            Self::Prune => "prune",
            Self::Restore => "restore",
            Self::Emit => "emit",
            Self::Route => "route",
            Self::Encode => "encode",
            Self::Append(_) => "append",
            Self::SpellVocabulary => "encode_vocabulary",
            Self::AppendVocabulary => "append_vocabulary",
        }
    }

    /// For a step that is serial within each file or bucket: which that is, and the name of the busiest one's time.
    fn lane(self) -> Option<(usize, &'static str)> {
        match self {
            Self::ReadAhead(source) => Some((source, "read_busiest_file")),
            Self::Append(bucket) => Some((bucket as usize, "append_busiest_bucket")),
            _ => None,
        }
    }
}

#[derive(Debug, Default)]
struct Record {
    sums: BTreeMap<Step, Duration>,
    /// Each piece of work as it ends, if that is wanted.
    timeline: Option<Vec<(Step, Instant, Duration)>>,
}

/// The time that all threads together spent in each step.
#[derive(Debug, Default)]
pub(crate) struct Timings(Mutex<Record>);

impl Timings {
    pub(crate) fn time<T>(&self, step: Step, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        let (time, record) = (start.elapsed(), &mut *lock(&self.0));
        *record.sums.entry(step).or_default() += time;
        record.timeline.iter_mut().for_each(|timeline| timeline.push((step, start, time)));
        result
    }

    /// Seconds by step, with the shares that the busiest file and bucket took.
    pub fn seconds(&self) -> BTreeMap<&'static str, f64> {
        let mut seconds = BTreeMap::<_, f64>::new();
        for (step, time) in lock(&self.0).sums.iter().filter(|(step, _)| **step != Step::Pass) {
            *seconds.entry(step.name()).or_default() += time.as_secs_f64();
            if let Some((_, name)) = step.lane() {
                let busiest = seconds.entry(name).or_default();
                *busiest = busiest.max(time.as_secs_f64());
            }
        }
        seconds
    }

    pub fn start_timeline(&self) {
        lock(&self.0).timeline = Some(Vec::new());
    }

    /// The pieces of work in the order of their ends, each with its start in seconds since `origin`.
    pub fn timeline(&self, origin: Instant) -> Value {
        let piece = |(step, start, time): &(Step, Instant, Duration)| {
            let (lane, start) = (step.lane().map(|(lane, _)| lane), start.duration_since(origin));
            json!({"step": step.name(), "lane": lane, "start": start.as_secs_f64(), "seconds": time.as_secs_f64()})
        };
        lock(&self.0).timeline.iter().flatten().map(piece).collect()
    }
}
