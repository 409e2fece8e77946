//! Random choices that leave nothing out.

use fastrand::Rng;

/// Deals every card once, in a random order, before it deals any again.
pub struct Deck<T: 'static> {
    cards: &'static [T],
    left: Vec<T>,
    random: Rng,
}

impl<T: Copy> Deck<T> {
    pub fn new(cards: &'static [T], random: &mut Rng) -> Self {
        Self { cards, left: Vec::new(), random: random.fork() }
    }

    pub fn deal(&mut self) -> T {
        if self.left.is_empty() {
            self.left = self.cards.to_vec();
        }
        self.left.swap_remove(self.random.usize(..self.left.len()))
    }

    /// Two different cards, from a deck that is only dealt in twos.
    pub fn deal_two(&mut self) -> [T; 2] {
        assert!(self.cards.len().is_multiple_of(2), "a pair must not span two shuffles");
        [self.deal(), self.deal()]
    }
}

/// Any one of some options.
pub fn pick<T: Copy>(random: &mut Rng, options: &[T]) -> T {
    options[random.usize(..options.len())]
}
