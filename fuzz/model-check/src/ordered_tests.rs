//! No item is left in the channel once every sender has returned, and none overtakes another.

use std::sync::Arc;

use crate::ordered::OrderedChannel;
use crate::{explore, spawn};

/// Sends each list of numbers from a thread of its own. Returns what the consumer was given, and how many
/// sends failed.
fn deliver(threads: &[&'static [u64]], refused: Option<u64>) -> (Vec<u64>, usize) {
    let channel = Arc::new(OrderedChannel::new(Vec::new()));
    let consume = move |given: &mut Vec<u64>, number, item| {
        assert_eq!(item, number + 10);
        given.push(number);
        if refused == Some(number) { Err("refused") } else { Ok(()) }
    };
    let sender = |numbers: &'static [u64]| {
        let channel = channel.clone();
        move || numbers.iter().filter(|&&number| channel.send(number, number + 10, consume).is_err()).count()
    };
    let others: Vec<_> = threads[1..].iter().map(|numbers| spawn(sender(numbers))).collect();
    let failures = sender(threads[0])() + others.into_iter().map(|it| it.join().unwrap()).sum::<usize>();
    (channel.consumer().clone(), failures)
}

#[test]
fn two_senders_deliver_everything_in_order() {
    explore(|| assert_eq!(deliver(&[&[2, 0], &[1, 3]], None), (vec![0, 1, 2, 3], 0)));
}

#[test]
fn three_senders_deliver_everything_in_order() {
    explore(|| assert_eq!(deliver(&[&[1], &[2], &[0]], None), (vec![0, 1, 2], 0)));
}

#[test]
fn a_failure_is_reported_once_and_ends_delivery() {
    explore(|| assert_eq!(deliver(&[&[0, 2], &[1]], Some(1)), (vec![0, 1], 1)));
}
