//! A list kept in pages, so that growing it copies nothing and leaves no garbage.

use std::ops::{Index, IndexMut};

use prefetch_index::prefetch_index;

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

    /// Adds default items until there are at least `len`.
    #[inline]
    pub fn reach(&mut self, len: usize) {
        while self.pages.len() * PAGE_ITEMS < len {
            self.add_page();
        }
        self.len = self.len.max(len);
    }

    #[cold]
    fn add_page(&mut self) {
        self.pages.push(Box::new(std::array::from_fn(|_| T::default())));
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        let at = self.len;
        self.reach(at + 1);
        self[at] = item;
    }

    #[inline]
    pub fn get(&self, at: usize) -> Option<&T> {
        (at < self.len).then(|| &self[at])
    }

    /// Starts to pull the item into the processor's cache, if there is one.
    #[inline]
    pub fn prefetch(&self, at: usize) {
        if let Some(page) = self.pages.get(at / PAGE_ITEMS) {
            prefetch_index(&page[..], at % PAGE_ITEMS);
        }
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
