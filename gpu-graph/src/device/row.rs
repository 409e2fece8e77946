//! The numbers of one pass through a command list: sizes, ranges, addresses and arguments.
//!
//! A list never changes, so whatever may differ between passes lies in a *row* of words, and
//! commands name *cells* of that row.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

pub type Word = u64;

/// The place of a `T` in a row.
pub struct Cell<T> {
    word: u32,
    content: PhantomData<fn() -> T>,
}

/// The place of a value whose size was only known when the row was laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bytes {
    word: u32,
    len: u32,
}

/// Hands out the cells of a row.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowLayout {
    words: usize,
}

/// Rows that follow one another.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    words: &'a [Word],
    width: usize,
    count: usize,
}

impl RowLayout {
    pub fn cell<T: Pod>(&mut self) -> Cell<T> {
        Cell { word: self.bytes(size_of::<T>()).word, content: PhantomData }
    }

    pub fn bytes(&mut self, len: usize) -> Bytes {
        let word = self.words as u32;
        self.words += len.div_ceil(size_of::<Word>());
        Bytes { word, len: len as u32 }
    }

    /// In words.
    pub fn width(&self) -> usize {
        self.words
    }

    /// For a row whose first words are taken already.
    pub fn after(words: usize) -> Self {
        Self { words }
    }
}

impl<T: Pod> Cell<T> {
    pub const FIRST: Self = Self { word: 0, content: PhantomData };
    const WORDS: usize = size_of::<T>().div_ceil(size_of::<Word>());

    #[inline]
    pub fn get(self, row: &[Word]) -> &T {
        let words = &row[self.word as usize..self.word as usize + Self::WORDS];
        bytemuck::from_bytes(&bytemuck::cast_slice(words)[..size_of::<T>()])
    }

    #[inline]
    pub fn set(self, row: &mut [Word], value: T) {
        let words = &mut row[self.word as usize..self.word as usize + Self::WORDS];
        *bytemuck::from_bytes_mut(&mut bytemuck::cast_slice_mut(words)[..size_of::<T>()]) = value;
    }

    /// The bytes that come right after it.
    #[inline]
    pub fn followed_by(self, len: usize) -> Bytes {
        Bytes { word: self.word + Self::WORDS as u32, len: len as u32 }
    }

    /// Its place once `words` are put in front of the row.
    pub fn shifted(self, words: usize) -> Self {
        Self { word: self.word + words as u32, ..self }
    }
}

impl Bytes {
    #[inline]
    pub fn get(self, row: &[Word]) -> &[u8] {
        &bytemuck::cast_slice(&row[self.word as usize..])[..self.len as usize]
    }

    #[inline]
    pub fn get_mut(self, row: &mut [Word]) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut row[self.word as usize..])[..self.len as usize]
    }

    /// The whole value, if it is no longer than a word. The rest of that word is zero.
    #[inline]
    pub fn as_word(self, row: &[Word]) -> Option<Word> {
        (1..=size_of::<Word>()).contains(&(self.len as usize)).then(|| row[self.word as usize])
    }

    #[inline]
    pub fn set_word(self, row: &mut [Word], value: Word) {
        row[self.word as usize] = value;
    }

    /// Its place once `words` are put in front of the row.
    pub fn shifted(self, words: usize) -> Self {
        Self { word: self.word + words as u32, ..self }
    }
}

impl<'a> Rows<'a> {
    /// The first `count` rows of `width` words each.
    #[inline]
    pub fn new(words: &'a [Word], width: usize, count: usize) -> Self {
        Self { words: &words[..width * count], width, count }
    }

    pub fn one(row: &'a [Word]) -> Self {
        Self::new(row, row.len(), 1)
    }

    #[inline]
    pub fn len(self) -> usize {
        self.count
    }

    #[inline]
    pub fn get(self, number: usize) -> &'a [Word] {
        &self.words[number * self.width..][..self.width]
    }
}

/// Declares what a cell may hold. Fields of one type leave no padding.
macro_rules! contents {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident $([$count:literal])?,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(C)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: contents!(@ $($count)?),)*
        }

        // SAFETY: it is made of nothing but `usize`s.
        unsafe impl Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl Pod for $name {}
    )*};
    (@) => { usize };
    (@ $count:literal) => { [usize; $count] };
}

contents! {
    /// The work-items of one launch. Sizes beyond `dimensions` are 1.
    WorkSize {
        global[3],
        /// The first global id.
        origin[3],
        /// Zeros leave the choice to the device.
        local[3],
        dimensions,
        /// Which of the launch's calls to make.
        variant,
    }

    /// A move between host memory and a byte offset in a buffer, or a whole image.
    Transfer {
        host,
        offset,
        bytes,
    }

    /// A copy between byte offsets in buffers, or whole images.
    Copying {
        from,
        to,
        bytes,
    }

    /// A fill from a byte offset in a buffer, or of a whole image. The element follows it in the
    /// row.
    Filling {
        offset,
        bytes,
        element_bytes,
    }
}

/// The bytes of a buffer that a kernel is given, and whether it may write them.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Span([Word; 3]);

// SAFETY: it is a transparent wrapper of words.
unsafe impl Zeroable for Span {}
// SAFETY: as above.
unsafe impl Pod for Span {}

impl Span {
    #[inline]
    pub fn new(bytes: Range<usize>, is_written: bool) -> Self {
        // An empty one is a null pointer, which must not move.
        let start = if bytes.is_empty() { 0 } else { bytes.start };
        Self([start as Word, bytes.len() as Word, is_written.into()])
    }

    pub fn bytes(&self) -> Range<usize> {
        self.0[0] as usize..(self.0[0] + self.0[1]) as usize
    }

    pub fn is_written(&self) -> bool {
        self.0[2] != 0
    }
}

impl Cell<Span> {
    /// As a kernel's `ulong`.
    pub fn start(self) -> Bytes {
        Bytes { word: self.word, len: size_of::<Word>() as u32 }
    }

    pub fn len(self) -> Cell<usize> {
        Cell { word: self.word + 1, content: PhantomData }
    }
}

impl WorkSize {
    /// One work-group of this size.
    pub fn one_group(items: usize) -> Self {
        Self { global: [items, 1, 1], local: [items, 1, 1], dimensions: 1, ..Self::default() }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self.global, [0, _, _] | [_, 0, _] | [_, _, 0])
    }

    /// Faster than `==`, which calls `memcmp`.
    #[inline]
    pub fn has_items_of(&self, other: &Self) -> bool {
        (0..3).all(|axis| {
            self.global[axis] == other.global[axis]
                && self.origin[axis] == other.origin[axis]
                && self.local[axis] == other.local[axis]
        })
    }

    #[inline]
    pub fn starts_at_zero(&self) -> bool {
        matches!(self.origin, [0, 0, 0])
    }

    #[inline]
    pub fn has_global_of(&self, other: &Self) -> bool {
        (0..3).all(|axis| self.global[axis] == other.global[axis])
    }

    #[inline]
    pub fn group(&self) -> Option<&[usize; 3]> {
        (self.local[0] != 0).then_some(&self.local)
    }
}

impl Transfer {
    pub fn new(host: *mut u8, offset: usize, bytes: usize) -> Self {
        Self { host: host.expose_provenance(), offset, bytes }
    }

    /// A row that holds only this.
    pub fn into_row(self) -> [Word; 3] {
        let mut row = [0; 3];
        Cell::FIRST.set(&mut row, self);
        row
    }
}

impl Copying {
    /// A row that holds only this.
    pub fn into_row(self) -> [Word; 3] {
        let mut row = [0; 3];
        Cell::FIRST.set(&mut row, self);
        row
    }
}

impl Filling {
    /// Appends a row that holds only a fill of these bytes with `element`.
    pub fn append_row(to: &mut Vec<Word>, range: Range<usize>, element: &[u8]) {
        let (mut layout, start) = (RowLayout::default(), to.len());
        let (cell, following) = (layout.cell(), layout.bytes(element.len()));
        to.resize(start + layout.width(), 0);
        let (offset, bytes) = (range.start, range.len());
        cell.set(&mut to[start..], Self { offset, bytes, element_bytes: element.len() });
        following.get_mut(&mut to[start..]).copy_from_slice(element);
    }

    /// The longest run of zeros that a device fills `bytes` with in one go.
    pub fn zeros(bytes: usize) -> &'static [u8] {
        static ZEROS: [u8; 16] = [0; 16];
        &ZEROS[..1 << bytes.trailing_zeros().min(4)]
    }
}

impl<T> Clone for Cell<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Cell<T> {}

impl<T> PartialEq for Cell<T> {
    fn eq(&self, other: &Self) -> bool {
        self.word == other.word
    }
}

impl<T> Eq for Cell<T> {}

impl<T> Hash for Cell<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.word.hash(state);
    }
}

impl<T> fmt::Debug for Cell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", self.word)
    }
}
