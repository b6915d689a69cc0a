//! A mutator for inputs whose first part is a JSON file. Nearly every change of a byte would only break its syntax.

use std::hash::{DefaultHasher, Hash, Hasher};

use libfuzzer_sys::{fuzz_mutator, fuzzer_mutate};
use serde_json::Value;

/// These two are as in `src/fuzz_input.rs`.
const CHOICE_BYTES: usize = 8;
const PART_END: u8 = 0xff;

struct Random(DefaultHasher);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0.write_u8(0);
        self.0.finish() as usize % limit
    }
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = Random(DefaultHasher::new());
    seed.hash(&mut random.0);
    match mutated_input(&data[..size], &mut random).filter(|input| input.len() <= max_size) {
        Some(input) => {
            data[..input.len()].copy_from_slice(&input);
            input.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

/// Changes one value of the JSON, or what follows the JSON. None leaves the whole input to libFuzzer.
fn mutated_input(input: &[u8], random: &mut Random) -> Option<Vec<u8>> {
    let (choices, content) = input.split_at_checked(CHOICE_BYTES)?;
    let (json, rest) = content.split_at(content.iter().position(|&byte| byte == PART_END)?);
    match random.below(16) {
        0 => None,
        1 => Some([&[random.below(256) as u8], &choices[..CHOICE_BYTES - 1], content].concat()),
        2..=9 => Some([choices, json, &[PART_END], &mutated(&rest[1..])].concat()),
        _ => {
            let mut file: Value = serde_json::from_slice(json).ok()?;
            let other = any_value(&mut file, random).clone();
            change(any_value(&mut file, random), other, random);
            Some([choices, file.to_string().as_bytes(), rest].concat())
        }
    }
}

fn mutated(bytes: &[u8]) -> Vec<u8> {
    let mut buffer = [bytes, &[0; 16]].concat();
    let size = fuzzer_mutate(&mut buffer, bytes.len(), bytes.len() + 16);
    buffer.truncate(size);
    buffer
}

/// Walks down at random, so that a setting is as likely to be chosen as a whole vocabulary.
fn any_value<'v>(value: &'v mut Value, random: &mut Random) -> &'v mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|keys| keys.len())).unwrap_or(0);
    if count == 0 || random.below(8) == 0 {
        return value;
    }
    match value {
        Value::Array(items) => any_value(&mut items[random.below(count)], random),
        Value::Object(keys) => any_value(keys.values_mut().nth(random.below(count)).unwrap(), random),
        _ => unreachable!(),
    }
}

fn change(value: &mut Value, other: Value, random: &mut Random) {
    let text = |text: &str| String::from_utf8_lossy(&mutated(text.as_bytes())).into_owned();
    match value {
        _ if random.below(6) == 0 => *value = other,
        Value::Bool(flag) => *flag = !*flag,
        Value::String(old) => *old = text(old),
        Value::Number(old) => {
            let near = old.as_i64().unwrap_or(0).wrapping_add(random.below(9) as i64 - 4);
            *value = if random.below(4) == 0 { (u64::MAX >> random.below(64)).into() } else { near.into() };
        }
        Value::Array(items) if !items.is_empty() => {
            let (from, to) = (random.below(items.len()), random.below(items.len()));
            if random.below(2) == 0 {
                items.insert(to, items[from].clone())
            } else {
                drop(items.remove(from))
            }
        }
        Value::Object(keys) if !keys.is_empty() => {
            let key = keys.keys().nth(random.below(keys.len())).unwrap().clone();
            let moved = keys.remove(&key).filter(|_| random.below(2) == 0);
            keys.extend(moved.map(|moved| (text(&key), moved)));
        }
        _ => *value = other,
    }
}
