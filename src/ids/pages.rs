//! A list kept in pages, so that growing it copies nothing and leaves no garbage.

use std::ops::{Index, IndexMut};

use prefetch_index::prefetch_index;
use rayon::prelude::*;

const PAGE_ITEMS: usize = 1 << 12;

#[derive(Default)]
pub(super) struct Pages<T> {
    pages: Vec<Box<[T; PAGE_ITEMS]>>,
    len: usize,
}

impl<T: Default> Pages<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    #[cold]
    fn page() -> Box<[T; PAGE_ITEMS]> {
        Box::new(std::array::from_fn(|_| T::default()))
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        let at = self.len;
        if at == self.pages.len() * PAGE_ITEMS {
            self.pages.push(Self::page());
        }
        self.len += 1;
        self[at] = item;
    }

    /// Appends `count` items, of which `item` gives the first for 0. Pages are filled on the current rayon pool.
    pub fn extend_in_parallel(&mut self, count: usize, item: impl Fn(usize) -> T + Sync)
    where
        T: Send,
    {
        let in_last_page = count.min(self.pages.len() * PAGE_ITEMS - self.len);
        (0..in_last_page).for_each(|at| self.push(item(at)));
        self.pages.par_extend((in_last_page..count).into_par_iter().step_by(PAGE_ITEMS).map(|start| {
            let mut page = Self::page();
            page.iter_mut().zip(start..count).for_each(|(place, at)| *place = item(at));
            page
        }));
        self.len += count - in_last_page;
    }

    /// Starts to pull an item into the processor's cache.
    #[inline]
    pub fn prefetch(&self, at: usize) {
        prefetch_index(&self.pages[at / PAGE_ITEMS][..], at % PAGE_ITEMS);
    }

    #[inline]
    pub fn get(&self, at: usize) -> Option<&T> {
        (at < self.len).then(|| &self[at])
    }
}

impl<T> Index<usize> for Pages<T> {
    type Output = T;

    #[inline]
    fn index(&self, at: usize) -> &T {
        &self.pages[at / PAGE_ITEMS][at % PAGE_ITEMS]
    }
}

impl<T> IndexMut<usize> for Pages<T> {
    #[inline]
    fn index_mut(&mut self, at: usize) -> &mut T {
        &mut self.pages[at / PAGE_ITEMS][at % PAGE_ITEMS]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_that_are_added_in_parallel_keep_their_order() {
        let mut pages = Pages::default();
        for count in [0, PAGE_ITEMS, 3, 5, PAGE_ITEMS - 9, 2 * PAGE_ITEMS + 7] {
            let first = pages.len();
            pages.extend_in_parallel(count, |at| first + at);
            pages.push(first + count);
        }
        assert_eq!(pages.len(), 4 * PAGE_ITEMS + 12);
        assert!((0..pages.len()).all(|at| pages[at] == at));
    }
}
