//! Compiles patterns to nondeterministic automata that share one list of instructions.

use foldhash::HashMap;

use super::alphabet::Alphabet;
use super::{CharSet, Node};

/// Bounds what counted repeats expand to.
const MAX_NODES: usize = 1 << 20;

/// The instruction that ends a forward match, and the one that ends a backward match.
const FORWARD_MATCH: u32 = 0;
const BACKWARD_MATCH: u32 = 1;

pub(super) enum Instruction {
    /// Going forward the preferred match wins, as in Python. Going backward the longest does.
    Match {
        longest: bool,
    },
    Read {
        set: usize,
        next: u32,
    },
    /// Tries each in order of preference.
    Fork(Vec<u32>),
    Check {
        condition: u32,
        next: u32,
    },
    /// Refuses a match until a character has been read.
    NotEmpty {
        next: u32,
    },
}

/// Something that is true or false of a place in the text.
#[derive(Copy, Clone)]
pub(super) enum Condition {
    Start,
    End,
    Dollar,
    Ahead { program: usize, expected: bool },
    Behind { program: usize, expected: bool },
}

/// The programs that look for one pattern.
#[derive(Copy, Clone)]
pub(in super::super) struct Pattern {
    pub(super) forward: usize,
    pub(super) forward_not_empty: usize,
    /// Only where every match ends at the end of the text.
    pub(super) backward: Option<usize>,
    pub(super) only_at_start: bool,
}

pub(in super::super) struct Automata {
    pub(super) instructions: Vec<Instruction>,
    /// The first instruction of each program.
    pub(super) programs: Vec<u32>,
    pub(super) conditions: Vec<Condition>,
    pub(super) sets: Vec<CharSet>,
    pub(super) alphabet: Alphabet,
}

pub(in super::super) struct Builder<'a> {
    instructions: Vec<Instruction>,
    programs: Vec<u32>,
    conditions: Vec<Condition>,
    known_conditions: HashMap<&'a Node, u32>,
    /// The rule file's sets, then one for each character that a pattern spells.
    sets: Vec<CharSet>,
    given_sets: usize,
    literal_sets: HashMap<char, usize>,
    nodes: usize,
}

impl<'a> Builder<'a> {
    pub fn new(sets: &[CharSet]) -> Self {
        Self {
            instructions: vec![Instruction::Match { longest: false }, Instruction::Match { longest: true }],
            programs: Vec::new(),
            conditions: Vec::new(),
            known_conditions: HashMap::default(),
            sets: sets.to_vec(),
            given_sets: sets.len(),
            literal_sets: HashMap::default(),
            nodes: 0,
        }
    }

    pub fn add(&mut self, node: &'a Node) -> Result<Pattern, String> {
        let only_at_start = is_anchored(node, false);
        let backward =
            (!only_at_start && is_anchored(node, true)).then(|| self.program(node, true)).transpose()?;
        let forward = self.program(node, false)?;
        let not_empty = self.push(Instruction::NotEmpty { next: self.programs[forward] });
        self.programs.push(not_empty);
        Ok(Pattern { forward, forward_not_empty: self.programs.len() - 1, backward, only_at_start })
    }

    pub fn finish(self) -> Result<Automata, String> {
        let Self { instructions, programs, conditions, sets, .. } = self;
        Ok(Automata { instructions, programs, conditions, alphabet: Alphabet::new(&sets)?, sets })
    }

    fn program(&mut self, node: &'a Node, backward: bool) -> Result<usize, String> {
        let entry = self.compile(node, if backward { BACKWARD_MATCH } else { FORWARD_MATCH }, backward)?;
        self.programs.push(entry);
        Ok(self.programs.len() - 1)
    }

    /// Adds instructions that match `node` and go on to `next`, and returns the first of them.
    fn compile(&mut self, node: &'a Node, next: u32, backward: bool) -> Result<u32, String> {
        self.nodes += 1;
        if self.nodes.max(self.instructions.len()) > MAX_NODES {
            return Err(format!("its patterns expand to more than {MAX_NODES} parts"));
        }
        let condition = match node {
            Node::Text(text) => {
                let read = |next, character| self.literal(character, next);
                return Ok(if backward {
                    text.chars().fold(next, read)
                } else {
                    text.chars().rfold(next, read)
                });
            }
            &Node::Set(set) if set < self.given_sets => return Ok(self.push(Instruction::Read { set, next })),
            Node::Set(set) => return Err(format!("a pattern uses set {set}, which it does not define")),
            Node::All(parts) => {
                let mut parts = parts.iter();
                let add = |next, part| self.compile(part, next, backward);
                return if backward { parts.try_fold(next, add) } else { parts.try_rfold(next, add) };
            }
            Node::Any(choices) => {
                let entries = choices.iter().map(|choice| self.compile(choice, next, backward));
                let fork = Instruction::Fork(entries.collect::<Result<_, _>>()?);
                return Ok(self.push(fork));
            }
            Node::Repeat { min, max, lazy, of } => {
                let optional = self.optional_repeats(
                    of,
                    max.map(|max| max.saturating_sub(*min)),
                    *lazy,
                    next,
                    backward,
                )?;
                return (0..*min).try_fold(optional, |next, _| self.compile(of, next, backward));
            }
            _ if let Some(&condition) = self.known_conditions.get(node) => {
                return Ok(self.push(Instruction::Check { condition, next }));
            }
            Node::Start => Condition::Start,
            Node::End => Condition::End,
            Node::Dollar => Condition::Dollar,
            Node::Ahead(body) => Condition::Ahead { program: self.program(body, false)?, expected: true },
            Node::NotAhead(body) => Condition::Ahead { program: self.program(body, false)?, expected: false },
            Node::Behind(body) => Condition::Behind { program: self.program(body, true)?, expected: true },
            Node::NotBehind(body) => {
                Condition::Behind { program: self.program(body, true)?, expected: false }
            }
        };
        let index = self.conditions.len() as u32;
        self.conditions.push(condition);
        self.known_conditions.insert(node, index);
        Ok(self.push(Instruction::Check { condition: index, next }))
    }

    /// From none to `most` repeats of `node`.
    fn optional_repeats(
        &mut self,
        node: &'a Node,
        most: Option<u32>,
        lazy: bool,
        next: u32,
        backward: bool,
    ) -> Result<u32, String> {
        let fork = |again| Instruction::Fork(if lazy { vec![next, again] } else { vec![again, next] });
        let Some(most) = most else {
            let head = self.push(Instruction::Fork(Vec::new()));
            self.instructions[head as usize] = fork(self.compile(node, head, backward)?);
            return Ok(head);
        };
        (0..most).try_fold(next, |rest, _| {
            let again = self.compile(node, rest, backward)?;
            Ok(self.push(fork(again)))
        })
    }

    fn literal(&mut self, character: char, next: u32) -> u32 {
        let set = *self.literal_sets.entry(character).or_insert_with(|| {
            self.sets.push(CharSet(vec![(character.into(), character.into())]));
            self.sets.len() - 1
        });
        self.push(Instruction::Read { set, next })
    }

    fn push(&mut self, instruction: Instruction) -> u32 {
        self.instructions.push(instruction);
        self.instructions.len() as u32 - 1
    }
}

/// Whether every match is tied to the start of the text, or to its end.
fn is_anchored(node: &Node, at_end: bool) -> bool {
    match node {
        Node::Start => !at_end,
        Node::End | Node::Dollar => at_end,
        Node::All(parts) => {
            (if at_end { parts.last() } else { parts.first() }).is_some_and(|part| is_anchored(part, at_end))
        }
        Node::Any(choices) => choices.iter().all(|choice| is_anchored(choice, at_end)),
        _ => false,
    }
}
