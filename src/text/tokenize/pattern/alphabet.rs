//! Groups the characters that no pattern tells apart, so that a state needs one transition per group.

use foldhash::HashMap;

use super::CharSet;

const MAX_CLASSES: usize = 4096;
/// Code points below this have their class in a table.
const TABLED: u32 = 0x1_0000;

pub(super) struct Alphabet {
    /// The first code point and the class of each stretch that no set's edge divides.
    stretches: Vec<(u32, u16)>,
    table: Vec<u16>,
    classes: usize,
}

impl Alphabet {
    pub fn new(sets: &[CharSet]) -> Result<Self, String> {
        let edges = sets.iter().flat_map(|set| &set.0).flat_map(|&(first, last)| [first, last + 1]);
        let mut edges: Vec<u32> = edges.chain([0]).collect();
        edges.sort_unstable();
        edges.dedup();

        // Each set moves the stretches it covers from their groups into new ones.
        let mut groups = vec![0; edges.len()];
        let mut next_group = 1;
        let mut moves: HashMap<usize, usize> = HashMap::default();
        for set in sets {
            for &(first, last) in &set.0 {
                let covered =
                    edges.partition_point(|&edge| edge < first)..edges.partition_point(|&edge| edge <= last);
                for group in &mut groups[covered] {
                    let new = next_group + moves.len();
                    *group = *moves.entry(*group).or_insert(new);
                }
            }
            next_group += moves.len();
            moves.clear();
        }

        let mut classes = groups.clone();
        classes.sort_unstable();
        classes.dedup();
        if classes.len() > MAX_CLASSES {
            return Err(format!("its patterns tell apart more than {MAX_CLASSES} kinds of character"));
        }
        let class_of = |group: usize| classes.partition_point(|&other| other < group) as u16;
        let stretches: Vec<_> = edges.iter().copied().zip(groups.into_iter().map(class_of)).collect();
        let mut table = Vec::with_capacity(TABLED as usize);
        for (&(_, class), &end) in stretches.iter().zip(edges[1..].iter().chain([&TABLED])) {
            table.resize(end.min(TABLED) as usize, class);
        }
        Ok(Self { stretches, table, classes: classes.len() })
    }

    /// The number of classes, the end of the text included.
    pub fn size(&self) -> usize {
        self.classes + 1
    }

    /// The class of a character, or of the end of the text.
    #[inline(always)]
    pub fn class(&self, character: Option<char>) -> usize {
        let Some(character) = character else { return self.classes };
        usize::from(self.table.get(character as usize).copied().unwrap_or_else(|| self.search(character)))
    }

    #[cold]
    fn search(&self, character: char) -> u16 {
        self.stretches[self.stretches.partition_point(|&(first, _)| first <= character.into()) - 1].1
    }
}
