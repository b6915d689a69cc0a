//! A reader may miss an n-gram that is being added, but never gets a wrong id or misses an older one.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use crate::grams::{Grams, MISSING, Successors};
use crate::pages::Pages;
use crate::parts::Parts;
use crate::{explore, spawn};

/// N-grams by id. Their hashes start alike, so they all belong in the first line of the first partition,
/// which holds five.
static COLLIDING: LazyLock<Vec<Parts>> = LazyLock::new(|| {
    (0..).map(|last| Parts { prefix: 1, last }).filter(|parts| parts.hash() >> 52 == 0).take(7).collect()
});

/// The side of the one thread that adds.
#[derive(Default)]
struct Linker {
    grams: Grams,
    parts: Pages<Parts>,
}

impl Linker {
    fn with(count: usize) -> Self {
        let mut linker = Self::default();
        (0..count).for_each(|_| linker.add_next());
        linker
    }

    fn add_next(&mut self) {
        let id = self.parts.len();
        assert_eq!(self.grams.add(COLLIDING[id], id as u32), id as u32);
        self.parts.push(COLLIDING[id]);
    }
}

/// Looks up one n-gram while the fifth fills the line and the sixth overflows into the next.
fn look_up_while_adding(look_up: impl FnOnce(&Grams) -> u32 + Send + 'static) -> u32 {
    let mut linker = Linker::with(4);
    let view = linker.grams.clone();
    // The adding must start first. Loom does not move a store ahead of another thread's load if the storing
    // thread has loaded that value in between, but it does let a later load see any older value.
    let reader = spawn(move || look_up(&view));
    (0..2).for_each(|_| linker.add_next());
    reader.join().unwrap()
}

fn find_in_a_batch(view: &Grams, id: usize) -> u32 {
    let mut last = None;
    view.find_all(&[COLLIDING[id]], |_, found| last = Some(found));
    last.unwrap()
}

#[test]
fn an_older_gram_is_always_found() {
    explore(|| assert_eq!(look_up_while_adding(|view| find_in_a_batch(view, 3)), 3));
}

#[test]
fn an_absent_gram_is_never_found() {
    explore(|| assert_eq!(look_up_while_adding(|view| view.find(COLLIDING[6])), MISSING));
}

#[test]
fn a_new_gram_has_its_own_id_or_none() {
    static WAS_FOUND: AtomicBool = AtomicBool::new(false);
    explore(|| assert!([4, MISSING].contains(&look_up_while_adding(|view| view.find(COLLIDING[4])))));
    explore(|| {
        let found = look_up_while_adding(|view| find_in_a_batch(view, 5));
        assert!([5, MISSING].contains(&found));
        WAS_FOUND.fetch_or(found == 5, Relaxed);
    });
    assert!(WAS_FOUND.load(Relaxed), "the reader never got as far as the second line");
}

#[test]
fn a_partition_that_a_reader_grows_loses_nothing() {
    /// So many more would crowd only the partition that has entries.
    const COMING: usize = 16 * 25;
    static GREW_MIDWAY: AtomicBool = AtomicBool::new(false);
    explore(|| {
        let (mut linker, successors) = (Linker::with(1), Arc::new(Successors::default()));
        let (view, shared, memory) = (linker.grams.clone(), successors.clone(), linker.grams.memory());
        let reader = spawn(move || view.prepare(COMING, 1, &shared));
        linker.add_next();
        linker.grams.adopt(&successors, &linker.parts);
        GREW_MIDWAY.fetch_or(linker.grams.memory() > memory, Relaxed);
        linker.add_next();
        reader.join().unwrap();
        linker.grams.adopt(&successors, &linker.parts);
        let found = [0, 1, 2, 3].map(|id| linker.grams.find(COLLIDING[id]));
        assert_eq!(found, [0, 1, 2, MISSING]);
    });
    assert!(GREW_MIDWAY.load(Relaxed), "no larger partition was ever adopted");
}
