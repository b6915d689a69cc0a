use proptest::prelude::*;

use super::*;
use crate::arrange::{Padding, Storage};
use crate::batch::{Batch, Column, Ragged};
use crate::recipe::Pad;

/// Packs documents that come `block` at a time. A second column holds each id negated.
fn pack(documents: &[Vec<i32>], block: usize, length: u32, method: Packing, window: usize) -> Vec<Batch> {
    let packing = PackShape { length, method, source: 2, row: 3 };
    let padded = |filler| Storage::Padded(Padding { filler, holds_positions: false });
    let columns = vec![padded(0), padded(-100), Storage::AsGiven, Storage::AsGiven];
    let shape = RowShape { columns, derived: Vec::new(), pad: Pad::Right, packing: Some(packing) };
    let mut packer = Packer::new(&shape, packing, 800);
    if method == Packing::BestFit {
        packer.window_positions = window;
    }
    for (first, block) in (0..).step_by(block).zip(documents.chunks(block)) {
        let ids = Ragged::from_rows(block.iter().map(Vec::as_slice));
        let negated = Ragged { values: ids.values.iter().map(|id| -id).collect(), ends: ids.ends.clone() };
        let columns = vec![
            Column::Int32List(ids),
            Column::Int32List(negated),
            Column::Int32(vec![7; block.len()]),
            Column::Int64((first..).take(block.len()).collect()),
        ];
        let lengths = block.iter().map(|ids| ids.len() as u32).collect();
        packer
            .push(Rows { bucket: 0, batch: Batch { columns }, lengths, record_of_row: Vec::new() })
            .unwrap();
    }
    packer.end().unwrap();
    std::iter::from_fn(|| packer.next_group().unwrap()).map(|group| group.build(&shape).unwrap().0).collect()
}

proptest! {
    #![proptest_config(crate::testing::seeded(200))]

    #[test]
    fn pieces_join_to_their_documents_whatever_the_blocks(
        documents in prop::collection::vec(prop::collection::vec(1..99, 1..40), 0..50),
        block in 1..9usize,
        length in 1..24u32,
        method in prop_oneof![Just(Packing::BestFit), Just(Packing::Concat)],
        window in 1..600usize,
    ) {
        let groups = pack(&documents, block, length, method, window);
        prop_assert_eq!(&groups, &pack(&documents, 50, length, method, window));
        let (mut joined, mut short_rows) = (vec![Vec::new(); documents.len()], 0);
        for (columns, row) in groups.iter().flat_map(|it| (0..it.rows()).map(|row| (&it.columns, row))) {
            let (mut ids, mut negated) = (columns[0].list(row), columns[1].list(row));
            prop_assert_eq!(ids.len(), length as usize);
            prop_assert!(columns[4].list(row).iter().all(|source| *source == 7));
            for (count, document) in columns[3].list(row).iter().zip(columns[5].list(row)) {
                let (count, so_far) = (*count as usize, &mut joined[*document as usize]);
                prop_assert!(method == Packing::Concat || so_far.len().is_multiple_of(length as usize));
                let piece = ids.split_off(..count).unwrap();
                prop_assert!(piece.iter().zip(negated.split_off(..count).unwrap()).all(|(a, b)| *a == -b));
                so_far.extend_from_slice(piece);
            }
            prop_assert!(ids.iter().all(|id| *id == 0) && negated.iter().all(|id| *id == -100));
            short_rows += usize::from(!ids.is_empty());
        }
        prop_assert_eq!(joined, documents);
        prop_assert!(method == Packing::BestFit || short_rows <= 1);
    }
}
